"""Choosing the form in which weights are kept: with a trace, and with an optimizer."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.features import Active
from jaxrl_tab.weights.dense_traces import DenseTraces
from jaxrl_tab.weights.double import OptimizedTwoEstimates, TwoEstimates
from jaxrl_tab.weights.episodic import EpisodicWeights, OptimizedEpisodicWeights
from jaxrl_tab.weights.held import HeldWeights, OptimizedHeldWeights
from jaxrl_tab.weights.lazy_traces import LazyTraces
from jaxrl_tab.weights.optimized import OptimizedWeights
from jaxrl_tab.weights.plain import Weights
from jaxrl_tab.weights.secondary import OptimizedSecondary, Secondary
from jaxrl_tab.weights.traced import TracedWeights

_SMALL_TABLE = 256


def with_traces(table: Array, example: Active, shrinks: bool = False) -> TracedWeights:
    """Weights with an empty eligibility trace, in the faster form for the given features.

    Args:
        table: The first weights, `[feature, action]`.
        example: The features of any observation. Only their shapes are used.
        shrinks: Whether `follow` will be given `kept`. Scaling every weight then takes no pass over
            them.

    Returns:
        The weights and their trace.

    Examples:
        >>> import jaxrl_tab as rl
        >>> import jax.numpy as jnp
        >>> x = rl.features.Active(indices=jnp.array([1]))
        >>> weights = rl.weights.with_traces(jnp.zeros((3, 1)), x)
        >>> weights = weights.mark(weights.read(x), 0, rl.kernels.accumulating_trace)
        >>> weights, _ = weights.follow(2.0, 0.5, weights.read(x))
        >>> weights.table[:, 0].tolist(), weights.trace_table[:, 0].tolist()
        ([0.0, 2.0, 0.0], [0.0, 0.5, 0.0])
    """
    if example.indices is None or table.size <= _SMALL_TABLE:
        return DenseTraces.start(Weights(table))
    return LazyTraces.start(table, shrinks)


def with_optimizer(weights: Any, optimizer: Callable[[Array], Any], rate: Any) -> Any:
    """New `weights` in a form with the same operations, whose steps an `optimizer` takes."""

    def optimized() -> OptimizedWeights:
        return OptimizedWeights.start(weights.table, optimizer, rate)

    match weights:
        case Weights():
            return optimized()
        case TracedWeights():
            return DenseTraces.start(optimized())
        case TwoEstimates():
            return OptimizedTwoEstimates(optimized(), optimized())
        case Secondary():
            return OptimizedSecondary.start(optimized())
        case HeldWeights():
            return OptimizedHeldWeights.start(optimized())
        case EpisodicWeights():
            return OptimizedEpisodicWeights.start(optimized())
    raise ConfigError(f"cannot move weights held as {type(weights).__name__}")


def in_one_step(weights: Any, update: Callable[[Any], Any]) -> Any:
    """Make several changes that an optimizer is to take as one step, along their sum.

    With no optimizer, this is just `update(weights)`.

    Args:
        weights: Weights, with or without a trace.
        update: A function from such weights to changed ones. It must not use their values, so read
            those beforehand.

    Returns:
        The changed weights.
    """
    match weights:
        case OptimizedWeights():
            return weights.moved(update(Weights(jnp.zeros_like(weights.table))).table)
        case DenseTraces(weights=OptimizedWeights() as optimized):
            changes = update(weights.unchecked(weights=Weights(jnp.zeros_like(weights.table))))
            return changes.unchecked(weights=optimized.moved(changes.table))
    return update(weights)
