"""Off-policy traces that decay by γc after an action, where c ≤ 1 takes the place of λρ.

A product of importance ratios can grow without bound, and a product of these cannot.
"""

from collections.abc import Callable
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.declarations import trace_lambda
from jaxrl_tab.agents.linear import LinearPrediction, LinearState
from jaxrl_tab.agents.off_policy import OffPolicyControl
from jaxrl_tab.agents.traces import trace_decay, trace_kind
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Decision, Environment, Transition


class VariableLambdaTD(LinearPrediction):
    """V-trace, tree backup or ABTD for prediction: z ← γcz + x, and w ← w + αρδz.

    The three differ only in c, which comes from the chances π and b of the previous action under
    `policy` and `behavior`. It is λ min(1, ρ) for `"vtrace"`, λπ for `"tree_backup"`, and
    min(ξπ, 1, ρ) for `"abtd"`. There `lam` is the paper's ζ, and ξ rises in straight lines from 0
    at ζ = 0, through `xi_zero` at ½, to `xi_max` at 1.

    They suit large importance ratios, which make `TDLambda` noisy. In return they bootstrap even at
    λ = 1, so with features they may settle at a larger error.

    References:
        Ghiassian and Sutton (2021), "An empirical comparison of off-policy prediction learning
        algorithms on the Collision task". Espeholt et al. (2018), *IMPALA*, for V-trace.

    Examples:
        >>> import jaxrl_tab as rl
        >>> env, methods = rl.envs.Collision(), rl.sweep(["vtrace", "tree_backup", "abtd"])
        >>> agent = rl.agents.VariableLambdaTD(
        ...     method=methods, policy=env.target, behavior=env.behavior
        ... )
    """

    has_trace: ClassVar[bool] = True

    lam: float = trace_lambda(0.9)
    method: str = fields.choice(
        "vtrace", ("vtrace", "tree_backup", "abtd"), doc="The algorithm, which decides c."
    )
    max_ratio: float | None = fields.number(
        None, above=0, doc="V-trace's ρ̄, which caps the ρ in αρδz and so biases the values."
    )
    xi_zero: float = fields.number(1.0, 0, doc="ABTD's ξ₀: 1 over the largest max(π, b).")
    xi_max: float = fields.number(2.0, 0, doc="ABTD's ξ_max: 1 over the least max(π, b) above 0.")
    trace: str = trace_kind()

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state, alpha = self.mark(state, step, trace=self.trace)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here, there, rho = step.memo, following.memo, self.ratio(env, step)
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())
        decay = trace_decay(step, self._coefficient(rho * step.probability, rho))
        rho = rho if self.max_ratio is None else jnp.minimum(rho, self.max_ratio)
        return self.follow(state, alpha * rho * error, decay, following)

    def _coefficient(self, pi: Array, rho: Array) -> Array:
        if self.method == "vtrace":
            return self.lam * jnp.minimum(1, rho)
        if self.method == "tree_backup":
            return self.lam * pi
        past_half = jnp.maximum(0, 2 * self.lam - 1)
        xi = 2 * self.lam * self.xi_zero + past_half * (self.xi_max - 2 * self.xi_zero)
        return jnp.minimum(xi * pi, jnp.minimum(1, rho))


class TreeBackup(OffPolicyControl):
    """Tree backup(λ): z ← γλπ(A | S)z + x, and w ← w + αδz with Expected SARSA's error δ.

    It learns the action values of `policy`, π, whatever `behavior` acts, and never uses the
    behavior's probabilities. With a greedy `policy` it is Watkins's Q(λ), except where actions tie.

    References:
        Precup, Sutton and Singh (2000), *Eligibility Traces for Off-Policy Policy Evaluation*.
        Sutton and Barto (2018), section 12.10.
    """

    has_trace: ClassVar[bool] = True

    lam: float = trace_lambda(0.9)
    trace: str = trace_kind()

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        return _expected_backup(self, env, state, key, step, lambda pi, b: pi)


class Retrace(OffPolicyControl):
    """Retrace(λ): z ← γλ min(1, ρ)z + x, and w ← w + αδz with Expected SARSA's error δ.

    It cuts the trace only for an action that `behavior` takes more often than `policy` would, so
    its traces are longer than `TreeBackup`'s. With no `behavior` it is Expected SARSA(λ).

    References:
        Munos et al. (2016), *Safe and Efficient Off-Policy Reinforcement Learning*.

    Examples:
        >>> import jaxrl_tab as rl
        >>> target, behavior = rl.policies.Softmax(0.1), rl.policies.EpsilonGreedy(0.3)
        >>> agent = rl.agents.Retrace(alpha=0.2, policy=target, behavior=behavior)
    """

    has_trace: ClassVar[bool] = True

    lam: float = trace_lambda(0.9)
    trace: str = trace_kind()

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        def capped_ratio(pi: Array, b: Array) -> Array:
            return jnp.minimum(1, pi / jnp.where(b > 0, b, 1))  # a terminal state may have b = 0

        return _expected_backup(self, env, state, key, step, capped_ratio)


def _expected_backup(
    agent: TreeBackup | Retrace,
    env: Environment,
    state: LinearState,
    key: Array,
    step: Transition,
    kept: Callable[[Array, Array], Array],
) -> tuple[LinearState, Decision]:
    """`kept` gives the share of the trace that outlasts the next action, from its π and b."""
    state, alpha = agent.mark(state, step, trace=agent.trace)
    following = agent.act(env, state, key, step.next_observation, step.next_clock)
    value, there = step.memo.value(step.action), following.memo
    target = jnp.asarray(agent.target_probabilities(env, state, step, there))
    error = kernels.expected_sarsa_error(value, step.reward, step.discount, there.values, target)
    decay = trace_decay(step, agent.lam, kept(target[following.action], following.probability))
    return agent.follow(state, alpha * error, decay, following)
