"""Online GPTD over a sparse dictionary of fixed capacity (Engel, Mannor and Meir, 2003 and 2005).

The papers keep the inverse of the dictionary's covariance matrix K, which float32 cannot hold well
enough. Here K = LLᵀ, a point's features are φ = L⁻¹k, and the value is φ·w with the prior
w ~ N(0, I). A new entry then changes no earlier feature, and the update is a Kalman filter's.
"""

from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl_tab.core.batching import when
from jaxrl_tab.kernels.gp import CovarianceFunction, product, residual_noise

_ROUNDINGS = 80


class Dictionary(NamedTuple):
    """The first `size` of `points` are in use. `root` is L and `whitening` L⁻¹, padded with 0."""

    points: Any
    root: Array
    whitening: Array
    size: Array


class Trail(NamedTuple):
    """What a step hands to the next, if that `continues` from it, since their noise overlaps."""

    continues: Array
    features: Array
    gain: Array
    error: Array
    overlap: Array
    decay: Array


class GPTDState(NamedTuple):
    """The posterior of online GPTD, which `gptd_prior` begins and `gptd_update` advances.

    The value is linear in one feature for each point of a dictionary, and the weights of those
    features have a normal posterior.

    Attributes:
        dictionary: The points that the values are built on. The first `dictionary.size` entries of
            `dictionary.points` are in use.
        mean: The `[capacity]` posterior mean of the weights.
        spread: The `[capacity, capacity]` posterior covariance of the weights.
        trail: What the last step hands to the next one, as the noise of the two is correlated.
    """

    dictionary: Dictionary
    mean: Array
    spread: Array
    trail: Trail


def gptd_prior(example: Any, capacity: int) -> GPTDState:
    """Make the state of online GPTD before any step, with an empty dictionary.

    Args:
        example: Any point. Only its structure and shapes are used.
        capacity: The most points that the dictionary can hold. It is static, and the time and the
            memory of an update grow with its square.

    Returns:
        The state to give to the first `gptd_update`.
    """
    points = jax.tree.map(lambda part: jnp.zeros((capacity, *jnp.shape(part))), example)
    matrix, vector, zero = jnp.zeros((capacity, capacity)), jnp.zeros(capacity), jnp.zeros(())
    return GPTDState(
        Dictionary(points, matrix, matrix, jnp.int32(0)),
        mean=vector,
        spread=jnp.eye(capacity),
        trail=Trail(jnp.bool(False), vector, vector, zero, zero, zero),
    )


def gptd_update(
    covariance: CovarianceFunction,
    state: GPTDState,
    point: Any,
    reward: ArrayLike,
    discount: ArrayLike,
    next_point: Any,
    *,
    last: ArrayLike,
    noise: ArrayLike,
    threshold: ArrayLike,
    noise_model: str = "monte_carlo",
) -> GPTDState:
    """Update the posterior of online GPTD with one step.

    This is the sparse, recursive form of `batch_gptd`, at a fixed cost for each step. Give it the
    steps in order. A full dictionary keeps learning, but takes no new points.

    Args:
        covariance: The prior covariance, as a function of two points.
        state: The state from `gptd_prior`, or from the update of the previous step.
        point: The point where the step began.
        reward: The step's reward, a scalar.
        discount: γ, or 0 if the step terminated.
        next_point: The point where the step ended.
        last: Whether the step ended its episode, by termination or by a cut-off.
        noise: The standard deviation of the noise, a scalar.
        threshold: A point joins the dictionary if the prior variance of its value, given the values
            at the dictionary's points, is above this.
        noise_model: `"monte_carlo"` or `"deterministic"`, as in `batch_gptd`. It is static.

    Returns:
        The state after the step.

    References:
        Engel, Mannor and Meir (2003), "Bayes meets Bellman: the Gaussian process approach to
        temporal difference learning".

        Engel, Mannor and Meir (2005), "Reinforcement learning with Gaussian processes".
    """
    chex.assert_rank([reward, discount, last], 0)
    discount, last = jnp.asarray(discount, float), jnp.asarray(last, bool)
    dictionary, mean, spread, trail = state

    # Within an episode, a point keeps the features that it had as the previous step's successor.
    known = Entry.none(trail.features)
    here = when(~trail.continues, lambda: _entry(covariance, dictionary, point, threshold), known)
    dictionary = _enter(dictionary, point, here)
    there = _entry(covariance, dictionary, next_point, jnp.where(discount > 0, threshold, jnp.inf))
    dictionary = _enter(dictionary, next_point, there)

    # With less noise than this, rounding can make a variance negative.
    least = _ROUNDINGS * jnp.finfo(mean.dtype).eps * covariance(next_point, next_point)
    noise = jnp.maximum(abs(jnp.asarray(noise)), jnp.sqrt(jax.lax.stop_gradient(least)))
    own_noise, overlap = residual_noise(discount, last, noise, noise_model)
    difference = here.features - discount * there.features
    inherited = trail.decay * trail.gain
    gain = inherited + product(difference, spread)
    error = trail.decay * trail.error + reward - product(difference, mean)
    variance = own_noise - trail.decay * trail.overlap + product(difference, gain + inherited)
    learned = gain * jax.lax.rsqrt(variance)
    return GPTDState(
        dictionary,
        mean=mean + gain * (error / variance),
        spread=spread - jnp.outer(learned, learned),
        trail=Trail(
            ~last & (discount > 0), there.features, gain, error, overlap, overlap / variance
        ),
    )


def gptd_predict(
    covariance: CovarianceFunction, state: GPTDState, point: Any
) -> tuple[Array, Array]:
    """Read the mean and the variance of online GPTD's posterior at one point.

    Args:
        covariance: The covariance function that the updates used.
        state: The state from `gptd_prior` or `gptd_update`.
        point: The point to look at.

    Returns:
        The mean and the variance of the value there, as two scalars.
    """
    whitening, prior = state.dictionary.whitening, covariance(point, point)
    alike = _covariances(covariance, state.dictionary, point)
    # In this order, the means at many points share their one pass over the matrix.
    mean = product(alike, product(state.mean, whitening))
    features = product(whitening, alike)
    variance = prior - product(features, features - product(features, state.spread))
    return mean, jnp.clip(variance, 0, prior)


class Entry(NamedTuple):
    """A point's features, whether it `joins` the dictionary, and if so its row of L⁻¹."""

    features: Array
    joins: Array
    row: Array

    @classmethod
    def none(cls, features: Array) -> Entry:
        return cls(features, jnp.bool(False), jnp.zeros_like(features))


def _covariances(covariance: CovarianceFunction, dictionary: Dictionary, point: Any) -> Array:
    return jax.vmap(covariance, (0, None))(dictionary.points, point)


def _entry(
    covariance: CovarianceFunction, dictionary: Dictionary, point: Any, threshold: ArrayLike
) -> Entry:
    """The test of approximate linear dependence."""
    _, root, whitening, size = dictionary
    alike, prior = _covariances(covariance, dictionary, point), covariance(point, point)
    features = product(whitening, alike)
    # Any less could be rounding error, and dividing by it would ruin every later feature.
    least = jnp.maximum(threshold, prior * jnp.finfo(features.dtype).eps ** 0.5)
    joins = (prior - product(features, features) > least) & (size < len(features))

    def joined() -> Entry:
        # Errors in L and L⁻¹ compound from row to row, so each row is corrected by its residual.
        known = features + product(whitening, alike - product(root, features))
        length = jnp.sqrt(jnp.maximum(prior - product(known, known), least))
        slot = jax.nn.one_hot(size, len(features), dtype=features.dtype)
        shares = product(known, whitening)
        shares += product(known - product(shares, root), whitening)
        return Entry(known + length * slot, joins, (slot - shares) / length)

    return when(joins, joined, Entry.none(features))


def _enter(dictionary: Dictionary, point: Any, entry: Entry) -> Dictionary:
    """A point that does not join adds zeros, so that nothing of the dictionary's size is copied."""
    slot = jnp.minimum(dictionary.size, len(entry.row) - 1)
    points, root, whitening = jax.tree.map(
        lambda table, row: (
            jnp.asarray(table).at[slot].add(jnp.where(entry.joins, row, 0).astype(table.dtype))
        ),
        dictionary[:3],
        (point, entry.features, entry.row),
    )
    return Dictionary(points, root, whitening, dictionary.size + entry.joins.astype(jnp.int32))
