"""Multi-step returns on a recorded trajectory.

Entry t of every array describes the step from time t: its reward, its discount (γ, or 0 if it
terminated) and what it led to. A recording may hold several episodes. `last` marks the steps that
end one, and is needed where a time limit did: a return bootstraps there, and at the end of the
recording, and looks no further. Gradients flow through every argument.
"""

import chex
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxrl_tab.core.errors import ConfigError


def n_step_returns(
    rewards: Array, discounts: Array, next_values: Array, n: int, *, last: Array | None = None
) -> Array:
    """G = r + γr′ + ... + γⁿV (Sutton and Barto, 2018, eq. 7.1). `n` must be static."""
    if n < 1:
        raise ConfigError(f"n: must be at least 1; got {n}")
    chex.assert_equal_shape([rewards, discounts, next_values])
    ends = _ends(rewards, last)

    def one_further(_: int, returns: Array) -> Array:
        return rewards + discounts * jnp.where(ends, next_values, jnp.roll(returns, -1))

    one_step = jnp.asarray(rewards + discounts * next_values)
    return lax.fori_loop(1, min(n, len(rewards)), one_further, one_step)


def lambda_returns(
    rewards: Array,
    discounts: Array,
    next_values: Array,
    lam: ArrayLike,
    *,
    last: Array | None = None,
) -> Array:
    """G = r + γ[(1 − λ)V′ + λG′] (eq. 12.18). `lam` is one number, or one for each step."""
    return _corrected(rewards, discounts, next_values, next_values, lam, last)


def per_decision_returns(
    rewards: Array,
    discounts: Array,
    next_values: Array,
    *,
    values: Array,
    ratios: Array,
    lam: ArrayLike = 1.0,
    last: Array | None = None,
) -> Array:
    """G = ρ(r + γ[(1 − λ)V′ + λG′]) + (1 − ρ)V: importance sampling for state values (eq. 12.22).

    `values` are those of the states that the steps began in, and `ratios` are π/b of their actions.
    With all values 0 there is no control variate, and it is the estimator of section 5.9.
    """
    chex.assert_equal_shape([rewards, values, ratios])
    rewards = ratios * rewards + (1 - ratios) * values
    return lambda_returns(rewards, ratios * discounts, next_values, lam, last=last)


def tree_backup_returns(
    rewards: Array,
    discounts: Array,
    next_values: Array,
    *,
    next_actions: Array,
    next_policy: Array,
    lam: ArrayLike = 1.0,
    last: Array | None = None,
) -> Array:
    """G = r + γ[Σπ′Q′ + λπ′(a′)(G′ − Q′(a′))] (section 12.10).

    `next_values` and the target policy's probabilities, `next_policy`, are `[step, action]`.
    """
    expected, taken, chance = _under_policy(next_values, next_actions, next_policy)
    return _corrected(rewards, discounts, expected, taken, lam * chance, last)


def retrace_returns(
    rewards: Array,
    discounts: Array,
    next_values: Array,
    *,
    next_actions: Array,
    next_policy: Array,
    next_behavior: Array,
    lam: ArrayLike = 1.0,
    last: Array | None = None,
) -> Array:
    """Tree backup with min(1, π′(a′)/b′(a′)) in place of π′(a′) (Munos et al., 2016).

    `next_behavior` is the probability with which each of `next_actions` was taken.
    """
    chex.assert_equal_shape([rewards, next_behavior])
    expected, taken, chance = _under_policy(next_values, next_actions, next_policy)
    ratios = jnp.minimum(1, chance / jnp.where(next_behavior > 0, next_behavior, 1))
    return _corrected(rewards, discounts, expected, taken, lam * ratios, last)


def _under_policy(values: Array, actions: Array, policy: Array) -> tuple[Array, Array, Array]:
    """For each step: the expected value, and the value and probability of the action taken."""
    chex.assert_rank([values, actions], [2, 1])
    chex.assert_equal_shape([values, policy])
    values = jnp.where(policy > 0, values, 0)  # an illegal action may be worth −inf
    taken = jnp.arange(len(actions)), actions
    return (policy * values).sum(1), values[taken], jnp.asarray(policy)[taken]


def _corrected(
    rewards: Array,
    discounts: Array,
    expected: Array,
    taken: Array,
    kept: ArrayLike,
    last: Array | None,
) -> Array:
    """G = r + γ[`expected` + `kept` · (G′ − `taken`)], from the last step back."""
    chex.assert_equal_shape([rewards, discounts, expected, taken])
    kept = jnp.where(_ends(rewards, last), 0, kept)
    own = rewards + discounts * (expected - kept * taken)

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        now = step[0] + step[1] * later
        return now, now

    return lax.scan(back, jnp.zeros((), own.dtype), (own, discounts * kept), reverse=True)[1]


def _ends(rewards: Array, last: Array | None) -> Array:
    chex.assert_rank(rewards, 1)
    final = jnp.arange(len(rewards)) == len(rewards) - 1
    if last is None:
        return final
    chex.assert_equal_shape([rewards, last])
    return final | jnp.asarray(last, bool)
