"""Off-policy control with traces."""

from typing import ClassVar

from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.declarations import trace_lambda
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.agents.traces import trace_decay, trace_kind
from jaxrl_tab.core.protocols import Decision, Environment, Transition


class WatkinsQLambda(LinearControl):
    """Watkins's Q(λ): Q-learning's error along a trace, which an exploring action cuts.

    Use it to learn the greedy policy's values faster than `QLearning` does. It gains most where
    exploration is rare. An action that ties for the best does not cut the trace.

    References:
        Watkins (1989), *Learning from Delayed Rewards*. Sutton and Barto (2018), section 12.10.
    """

    has_trace: ClassVar[bool] = True

    lam: float = trace_lambda(0.9)
    trace: str = trace_kind()

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state, alpha = self.mark(state, step, trace=self.trace)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here, there = step.memo, following.memo
        best = kernels.best_value(there.values, env.legal_actions(step.next_observation))
        error = kernels.td_error(here.value(step.action), step.reward, step.discount, best)
        is_greedy = there.value(following.action) >= best
        decay = trace_decay(step, self.lam, is_greedy.astype(float))
        return self.follow(state, alpha * error, decay, following)
