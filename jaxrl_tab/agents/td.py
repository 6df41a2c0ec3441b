"""Temporal-difference prediction."""

from typing import ClassVar

from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.declarations import trace_lambda
from jaxrl_tab.agents.linear import LinearPrediction, LinearState
from jaxrl_tab.agents.traces import trace_decay, trace_kind
from jaxrl_tab.core.protocols import Decision, Environment, Transition


class TD(LinearPrediction):
    """Semi-gradient TD(0): w ← w + αρ[R + γV(S′) − V(S)]x.

    This is the simplest way to learn a policy's state values online. Off-policy with features it
    may diverge, which `TDC` and `EmphaticTD` are designed to avoid.

    References:
        Sutton and Barto (2018), sections 6.1 and 9.3; off-policy, section 11.1.

    Examples:
        >>> import jaxrl_tab as rl
        >>> import jax
        >>> env, agent = rl.envs.RandomWalk(), rl.agents.TD(alpha=0.05)
        >>> run = rl.run(env, agent, jax.random.key(0), episodes=500, metrics=["value_error"])
        >>> bool(run.metrics["value_error"][-1] < 0.1)
        True
    """

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        state, alpha = self.visit(state, step)
        here, there = step.memo, self.read(env, state, step.next_observation)
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())
        change = alpha * self.ratio(env, step) * error
        return state._replace(weights=state.weights.add(here.active, 0, change))


class TDLambda(LinearPrediction):
    """Semi-gradient TD(λ): z ← ρ(γλz + x), and w ← w + αδz.

    λ moves it from `TD` at 0 to an online form of Monte Carlo at 1. A value in between usually
    learns fastest.

    References:
        Sutton and Barto (2018), section 12.2; off-policy, section 12.9.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.TDLambda(alpha=0.1, lam=rl.sweep([0.0, 0.8, 1.0]))
        >>> rl.Study(rl.envs.RandomWalk(states=19), agent, seeds=100, episodes=10).runs
        300
    """

    has_trace: ClassVar[bool] = True

    lam: float = trace_lambda(0.9)
    trace: str = trace_kind()

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state, alpha = self.mark(state, step, self.ratio(env, step), self.trace)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here, there = step.memo, following.memo
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())
        next_ratio = self.ratio_at(env, step.next_observation, following)
        return self.follow(state, alpha * error, trace_decay(step, self.lam, next_ratio), following)
