"""Multi-step returns on a recorded trajectory.

Entry t of every array describes the step from time t. A recording may hold several episodes, and no
return looks past the end of its own.
"""

import chex
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxrl_tab.core.errors import ConfigError


def n_step_returns(
    rewards: Array, discounts: Array, next_values: Array, n: int, *, last: Array | None = None
) -> Array:
    """Compute the n-step return from every step of a recording: G = r + γr′ + ... + γⁿV.

    A return that meets a cut-off or the end of the recording bootstraps there, after fewer than n
    steps.

    Args:
        rewards: The `[step]` rewards.
        discounts: The `[step]` discounts: γ, or 0 where the step terminated.
        next_values: The `[step]` values of the states that the steps led to.
        n: The number of rewards before bootstrapping, at least 1. It is static.
        last: A `[step]` mask of the steps that end an episode. It is needed only if a time limit
            cut one off before the end of the recording.

    Returns:
        The `[step]` returns.

    References:
        Sutton and Barto (2018), equation 7.1.
    """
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
    """Compute the λ-return from every step of a recording: G = r + γ[(1 − λ)V′ + λG′].

    At λ = 0 these are the one-step targets, and at λ = 1 the Monte Carlo returns. A return that
    meets a cut-off or the end of the recording bootstraps there.

    Args:
        rewards: The `[step]` rewards.
        discounts: The `[step]` discounts: γ, or 0 where the step terminated.
        next_values: The `[step]` values of the states that the steps led to.
        lam: λ, as one number or one for each step. A step's λ weighs what follows that step.
        last: A `[step]` mask of the steps that end an episode. It is needed only if a time limit
            cut one off before the end of the recording.

    Returns:
        The `[step]` returns.

    Examples:
        In this episode of three steps, only the last one pays.

        >>> import jax.numpy as jnp
        >>> import jaxrl_tab as rl
        >>> rewards, discounts = jnp.array([0.0, 0.0, 1.0]), jnp.array([1.0, 1.0, 0.0])
        >>> print(rl.kernels.lambda_returns(rewards, discounts, jnp.zeros(3), lam=0.5))
        [0.25 0.5  1.  ]

    References:
        Sutton and Barto (2018), equation 12.18.
    """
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
    """Compute off-policy λ-returns for state values, by per-decision importance sampling.

    The return is G = ρ(r + γ[(1 − λ)V′ + λG′]) + (1 − ρ)V. Its last term is a control variate,
    which has mean 0 and is there to lower the variance. With all values 0 and λ = 1, it is the
    plain per-decision estimator.

    Args:
        rewards: The `[step]` rewards.
        discounts: The `[step]` discounts: γ, or 0 where the step terminated.
        next_values: The `[step]` values of the states that the steps led to.
        values: The `[step]` values of the states that the steps began in.
        ratios: The `[step]` ratios ρ of the target policy's probability of each action taken to the
            behavior policy's.
        lam: λ, as one number or one for each step. A step's λ weighs what follows that step.
        last: A `[step]` mask of the steps that end an episode. It is needed only if a time limit
            cut one off before the end of the recording.

    Returns:
        The `[step]` returns.

    References:
        Sutton and Barto (2018), section 5.9 and equation 12.22.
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
    """Compute off-policy λ-returns for action values, with no importance sampling.

    The return is G = r + γ[Σ π′Q′ + λπ′(a′)(G′ − Q′(a′))]. Use it when the behavior policy's
    probabilities are unknown. It shortens returns even on-policy, which `retrace_returns` does not.

    Args:
        rewards: The `[step]` rewards.
        discounts: The `[step]` discounts: γ, or 0 where the step terminated.
        next_values: The `[step, action]` values of the states that the steps led to.
        next_actions: The `[step]` actions that were taken in those states.
        next_policy: The target policy's `[step, action]` probabilities in those states.
        lam: λ, as one number or one for each step. A step's λ weighs what follows that step.
        last: A `[step]` mask of the steps that end an episode. It is needed only if a time limit
            cut one off before the end of the recording.

    Returns:
        The `[step]` returns, as targets for the actions that the steps took.

    References:
        Sutton and Barto (2018), section 12.10.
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
    """Compute off-policy λ-returns for action values, with importance ratios clipped at 1.

    Retrace(λ) is tree backup with min(1, π′(a′) / b′(a′)) in place of π′(a′). Its returns stay long
    where the two policies agree, and no product of ratios can blow up where they do not.

    Args:
        rewards: The `[step]` rewards.
        discounts: The `[step]` discounts: γ, or 0 where the step terminated.
        next_values: The `[step, action]` values of the states that the steps led to.
        next_actions: The `[step]` actions that were taken in those states.
        next_policy: The target policy's `[step, action]` probabilities in those states.
        next_behavior: The `[step]` probabilities with which `next_actions` were taken.
        lam: λ, as one number or one for each step. A step's λ weighs what follows that step.
        last: A `[step]` mask of the steps that end an episode. It is needed only if a time limit
            cut one off before the end of the recording.

    Returns:
        The `[step]` returns, as targets for the actions that the steps took.

    References:
        Munos, Stepleton, Harutyunyan and Bellemare (2016), "Safe and efficient off-policy
        reinforcement learning".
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
