"""Off-policy control with traces."""

from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.agents.optimizer import Optimizable
from jaxrl_tab.agents.traces import TraceAgent
from jaxrl_tab.core.protocols import Decision, Environment, Transition


class WatkinsQLambda(LinearControl, Optimizable, TraceAgent):
    """Watkins's Q(λ) (Sutton and Barto, 2018, section 12.10): exploring cuts the trace."""

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state, alpha = self.mark(state, step)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here, there = step.memo, following.memo
        best = kernels.best_value(there.values, env.legal_actions(step.next_observation))
        error = kernels.td_error(here.value(step.action), step.reward, step.discount, best)
        is_greedy = there.value(following.action) >= best
        return self.follow(state, step, alpha * error, following, is_greedy.astype(float))
