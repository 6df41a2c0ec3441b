"""Exact Gaussian-process posteriors, from noisy values or from rewards.

Several points lie along the first axis of an array, or of each array of a pytree. The prior mean is
always 0.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular
from jax.typing import ArrayLike

from jaxrl_tab.core.errors import unknown

CovarianceFunction = Callable[[Any, Any], Array]
NOISE_MODELS = ("monte_carlo", "deterministic")


class GPPosterior(NamedTuple):
    """An exact Gaussian-process posterior, to give to `gp_predict` or `gp_samples`.

    Attributes:
        points: The points that were observed, along the first axis. From `batch_gptd`, they are the
            steps' first points followed by their next points.
        coefficients: A `[point]` vector. If k holds the covariances of x with `points`, the mean at
            x is `k @ coefficients`.
        explained: An `[observation, point]` matrix. The variance at x is the prior's less the
            squared length of `explained @ k`.
        log_evidence: The log marginal likelihood of the observations. Maximize it to fit the
            covariance function and the noise.
    """

    points: Any
    coefficients: Array
    explained: Array
    log_evidence: Array


@jax.jit
def product(left: Array, right: Array) -> Array:
    """`left @ right` with every bit of the type.

    A GPU must be asked for that. A CPU need not be, and asking makes JAX 0.12 ten times slower.
    """
    exact = functools.partial(jnp.matmul, precision="highest")
    return jax.lax.platform_dependent(left, right, cpu=jnp.matmul, default=exact)


def covariance_matrix(covariance: CovarianceFunction, points: Any, others: Any) -> Array:
    """Evaluate a covariance function on every pair of points from two sets.

    Args:
        covariance: A function of two points, such as one of `rl.covariances`.
        points: The first set, along the first axis of an array or of each array in a tuple.
        others: The second set, laid out in the same way.

    Returns:
        The `[point, other]` covariances.
    """
    return jax.vmap(jax.vmap(covariance, (None, 0)), (0, None))(points, others)


def gp_regression(
    covariance: CovarianceFunction, points: Any, targets: Array, noise: ArrayLike
) -> GPPosterior:
    """Condition a Gaussian process of prior mean 0 on noisy values of its function.

    The cost is cubic in the number of points. The result's `log_evidence` can be differentiated
    with respect to the noise and the covariance function's numbers, to fit them.

    Args:
        covariance: The prior covariance, as a function of two points.
        points: The observed points, along the first axis. They may repeat.
        targets: The `[point]` values that were observed there.
        noise: The standard deviation of the noise on a target, as one number or one for each point.
            Too small a one is raised to what the precision can resolve.

    Returns:
        The posterior, to give to `gp_predict` or `gp_samples`.

    Examples:
        One observation, as noisy as the prior is wide, moves the mean half way and halves the
        variance.

        >>> import jax
        >>> import jax.numpy as jnp
        >>> import jaxrl_tab as rl
        >>> @jax.jit
        ... def after_seeing(points, targets):
        ...     prior = rl.covariances.Gaussian(variance=1.0)
        ...     posterior = rl.kernels.gp_regression(prior, points, targets, noise=1.0)
        ...     return rl.kernels.gp_predict(prior, posterior, points)
        >>> mean, variance = after_seeing(jnp.array([0.0]), jnp.array([4.0]))
        >>> round(mean.item(), 3), round(variance.item(), 3)
        (2.0, 0.5)

    References:
        Rasmussen and Williams (2006), *Gaussian Processes for Machine Learning*, chapter 2.
    """
    chex.assert_rank(targets, 1)
    chex.assert_tree_shape_prefix(points, (len(targets),))
    # Rounding would swamp the noise that tells repeats apart, so their mean stands for them all.
    noise = jnp.broadcast_to(jnp.asarray(noise, float), len(targets))
    same = covariance_matrix(_is_same, (points, noise), (points, noise))
    is_first, repeats = ~jnp.tril(same, -1).any(1), same.sum(1).astype(float)
    targets = jnp.asarray(targets, float)
    means = targets + jnp.where(same, targets - targets[:, None], 0).sum(1) / repeats
    posterior = _condition(
        covariance,
        points,
        lambda values: jnp.where(is_first[:, None], values, 0),
        jnp.where(is_first, means, 0),
        jnp.diag(jnp.where(is_first, noise**2 / repeats, 1)),
    )
    # The evidence of the scatter about those means, in place of that of the rows left empty.
    spread = jnp.where(repeats > 1, jnp.maximum(abs(noise), jnp.finfo(noise.dtype).tiny ** 0.5), 1)
    scatter = ((targets - means) / spread) ** 2 / 2
    scatter += jnp.where(is_first, jnp.log(repeats) / 2, jnp.log(spread))
    return posterior._replace(log_evidence=posterior.log_evidence - scatter.sum())


def batch_gptd(
    covariance: CovarianceFunction,
    points: Any,
    rewards: Array,
    discounts: Array,
    next_points: Any,
    *,
    last: Array,
    noise: ArrayLike,
    noise_model: str = "monte_carlo",
) -> GPPosterior:
    """Compute the exact posterior over a value function from a recording of rewards.

    Each step is an observation r = V(x) − γV(x′) + noise, and the prior mean of V is 0. The cost is
    cubic in the number of steps, so use `gptd_update` for a long recording.

    Args:
        covariance: The prior covariance, as a function of two points.
        points: The points x where the steps began, in the order of time along the first axis.
        rewards: The `[step]` rewards.
        discounts: The `[step]` discounts: γ, or 0 where the step terminated.
        next_points: The points x′ where the steps ended, laid out like `points`.
        last: A `[step]` mask of the steps that end an episode, by termination or by a cut-off.
        noise: The standard deviation of the noise, a scalar.
        noise_model: `"monte_carlo"` puts independent noise on each return. `"deterministic"` puts
            it on each reward, and is biased where transitions are random. It is static.

    Returns:
        The posterior over V, to give to `gp_predict` or `gp_samples`.

    References:
        Engel, Mannor and Meir (2003), "Bayes meets Bellman: the Gaussian process approach to
        temporal difference learning".

        Engel, Mannor and Meir (2005), "Reinforcement learning with Gaussian processes".
    """
    chex.assert_rank(rewards, 1)
    chex.assert_equal_shape([rewards, discounts, last])
    chex.assert_tree_shape_prefix((points, next_points), (steps := len(rewards),))
    discounts = jnp.asarray(discounts, float)
    own, shared = residual_noise(discounts, jnp.asarray(last, bool), noise, noise_model)
    noise_matrix = jnp.diag(own) - jnp.diag(shared[:-1], 1) - jnp.diag(shared[:-1], -1)

    def residuals(values: Array) -> Array:
        return values[:steps] - discounts[:, None] * values[steps:]

    both = jax.tree.map(lambda *parts: jnp.concatenate(parts), points, next_points)
    return _condition(covariance, both, residuals, rewards, noise_matrix)


def residual_noise(
    discount: Array, last: Array, noise: ArrayLike, noise_model: str
) -> tuple[Array, Array]:
    """The variance of a step's noise, and minus its covariance with the next step's.

    `"deterministic"` (2003) has independent noise on each reward, and is biased where transitions
    are random. `"monte_carlo"` (2005) has independent noise on each return.
    """
    if noise_model not in NOISE_MODELS:
        raise unknown("noise_model", noise_model, NOISE_MODELS)
    carried = discount if noise_model == "monte_carlo" else jnp.zeros_like(discount)
    return noise**2 * (1 + carried**2), noise**2 * jnp.where(last, 0, carried)


def gp_predict(
    covariance: CovarianceFunction, posterior: GPPosterior, queries: Any
) -> tuple[Array, Array]:
    """Read the mean and the variance of an exact posterior at some points.

    Args:
        covariance: The prior covariance, as a function of two points.
        posterior: What `gp_regression` or `batch_gptd` returned for that covariance.
        queries: The points to look at, along the first axis.

    Returns:
        The `[query]` means and the `[query]` variances. These are the function's own variances,
        with no observation noise added.
    """
    mean, explained = _project(covariance, posterior, queries)
    return mean, jnp.maximum(jax.vmap(covariance)(queries, queries) - (explained**2).sum(0), 0)


def gp_samples(
    covariance: CovarianceFunction, posterior: GPPosterior, queries: Any, key: Array, count: int
) -> Array:
    """Draw whole functions from an exact posterior, as their values at some points.

    Args:
        covariance: The prior covariance, as a function of two points.
        posterior: What `gp_regression` or `batch_gptd` returned for that covariance.
        queries: The points to look at, along the first axis.
        key: A JAX random key.
        count: The number of functions to draw. It is static.

    Returns:
        The `[sample, query]` values, with no observation noise added.
    """
    mean, explained = _project(covariance, posterior, queries)
    joint = covariance_matrix(covariance, queries, queries) - product(explained.T, explained)
    # Close queries make `joint` singular, where a Cholesky factor would be NaN.
    variances, axes = jnp.linalg.eigh(joint)
    root = jnp.sqrt(jnp.maximum(variances, 0))[:, None] * axes.T
    return mean[None] + product(jax.random.normal(key, (count, len(mean)), mean.dtype), root)


def _condition(
    covariance: CovarianceFunction,
    points: Any,
    observe: Callable[[Array], Array],
    targets: Array,
    noise_matrix: Array,
) -> GPPosterior:
    """The posterior given `targets` = H f(`points`) + noise, where `observe` multiplies by H."""
    prior = covariance_matrix(covariance, points, points)
    observation = observe(jnp.eye(len(prior)))
    magnitudes = product(abs(observation), product(abs(prior), abs(observation).sum(0)))
    root = _root(observe(observe(prior).T), noise_matrix, magnitudes)
    whitened = solve_triangular(root, jnp.asarray(targets, float), lower=True)
    explained = solve_triangular(root, observation, lower=True)
    log_evidence = jnp.sum(jax.scipy.stats.norm.logpdf(whitened) - jnp.log(jnp.diag(root)))
    return GPPosterior(points, product(whitened, explained), explained, log_evidence)


def _root(signal: Array, noise_matrix: Array, magnitudes: Array) -> Array:
    """The Cholesky factor of the sum, with the noise raised where rounding would outweigh it.

    `magnitudes` has the sum of the sizes of all that went into each row of `signal`.
    """
    eps = jnp.finfo(signal.dtype).eps

    def factor(margin: Array, signal: Array, noise_matrix: Array, magnitudes: Array) -> Array:
        least = margin * eps * magnitudes + jnp.finfo(signal.dtype).tiny
        shortfall = jnp.maximum(least - jnp.diag(noise_matrix), 0)
        return jnp.linalg.cholesky(signal + noise_matrix + jnp.diag(shortfall))

    fixed = jax.lax.stop_gradient((signal, noise_matrix, magnitudes))
    margin = jax.lax.while_loop(
        lambda margin: jnp.isnan(factor(margin, *fixed)).any() & (margin * eps < 1),
        lambda margin: 4 * margin,
        jnp.ones((), signal.dtype),
    )
    return factor(margin, signal, noise_matrix, fixed[2])


def _is_same(point: Any, other: Any) -> Array:
    return jnp.stack(jax.tree.leaves(jax.tree.map(jnp.array_equal, point, other))).all()


def _project(
    covariance: CovarianceFunction, posterior: GPPosterior, queries: Any
) -> tuple[Array, Array]:
    across = covariance_matrix(covariance, posterior.points, queries)
    return product(posterior.coefficients, across), product(posterior.explained, across)
