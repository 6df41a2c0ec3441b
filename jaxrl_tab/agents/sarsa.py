"""On-policy temporal-difference control."""

from typing import ClassVar

from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.declarations import trace_lambda
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.agents.traces import trace_decay, trace_kind
from jaxrl_tab.core.protocols import Decision, Environment, Transition


class Sarsa(LinearControl):
    """Semi-gradient SARSA: w ← w + α[R + γQ(S′, A′) − Q(S, A)]x.

    It learns the values of the policy that it follows, exploration included. Prefer it to
    `QLearning` where the reward earned while learning matters.

    References:
        Sutton and Barto (2018), sections 6.4 and 10.1.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.Sarsa(alpha=rl.sweep([0.1, 0.5]), policy=rl.policies.Softmax())
        >>> rl.Study(rl.envs.WindyGridworld(), agent, seeds=10, episodes=100).runs
        20
    """

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state, alpha = self.visit(state, step)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here = state.weights.read(step.memo.active)  # the last update came after the decision
        value, next_value = here.value(step.action), following.memo.value(following.action)
        error = kernels.td_error(value, step.reward, step.discount, next_value)
        weights = state.weights.add(here.active, step.action, alpha * error)
        return state._replace(weights=weights), following


class SarsaLambda(LinearControl):
    """Semi-gradient SARSA(λ): z ← γλz + x, and w ← w + αδz with SARSA's error δ.

    The trace passes each error back to earlier steps, which speeds learning where rewards are
    delayed. With tile coding it is the standard method for small continuous tasks.

    References:
        Sutton and Barto (2018), section 12.7.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.SarsaLambda(
        ...     alpha=rl.schedules.PerFeature(0.5),
        ...     features=rl.features.TileCoding(tilings=8, tiles=8),
        ...     lam=0.9,
        ...     trace="replacing",
        ... )
        >>> agent.check(rl.envs.MountainCar())
    """

    has_trace: ClassVar[bool] = True

    lam: float = trace_lambda(0.9)
    trace: str = trace_kind()

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state, alpha = self.mark(state, step, trace=self.trace)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        value, next_value = step.memo.value(step.action), following.memo.value(following.action)
        error = kernels.td_error(value, step.reward, step.discount, next_value)
        return self.follow(state, alpha * error, trace_decay(step, self.lam), following)
