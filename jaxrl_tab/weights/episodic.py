"""Weights that move toward whole returns when an episode ends, with no buffer of its steps."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.features import Active
from jaxrl_tab.weights.cache import Cache, current
from jaxrl_tab.weights.lazy_rows import LazyRows
from jaxrl_tab.weights.optimized import OptimizedWeights
from jaxrl_tab.weights.plain import Reading, Weights, dot, outer
from jaxrl_tab.weights.returns import PartialReturn, StepSizeRows, WeightedMeanRows
from jaxrl_tab.weights.update_log import UpdateLog, packed, unpacked


class EpisodicWeights(LazyRows):
    """Weights for a rule whose target is a return, G, such as Monte Carlo or the λ-return.

    State the update with `toward_return` when a state is visited, and define G one step at a time
    with `extend_returns`. The updates take effect when the episode ends, in the order of the
    visits. A step costs the same however long episodes are. Make them with `start`.

    References:
        van Hasselt and Sutton (2015), *Learning to Predict Independent of Span*.

    Examples:
        >>> import jaxrl_tab as rl
        >>> import jax
        >>> def two_steps(table, x):
        ...     weights = rl.weights.EpisodicWeights.start(table)
        ...     weights = weights.toward_return(weights.read(x), 0, step_size=0.5)
        ...     for last in (False, True):  # G = 2 + 0.5 · 2
        ...         weights, _ = weights.extend_returns(2.0, 0.5, last, weights.read(x))
        ...     return weights.table
        >>> x = rl.features.Active(indices=jax.numpy.array([0]))
        >>> jax.jit(two_steps)(jax.numpy.zeros((1, 1)), x).item()
        1.5
    """

    weighted: bool = fields.flag(doc="Whether each weight is a weighted mean of its returns.")
    summed: bool = fields.flag(doc="Whether each error is against the episode's first weights.")

    @classmethod
    def start(
        cls, table: Array, *, off_policy: bool = False, weighted: bool = False, summed: bool = False
    ) -> EpisodicWeights:
        """Weights that have seen no episode.

        Args:
            table: The first weights, `[feature, action]`.
            off_policy: Whether `extend_returns` will be given importance ratios.
            weighted: Keep the mean ΣWG / ΣW, and use no step size. This is for tables.
            summed: Take every error against the weights that the episode began with, and not
                against those that its earlier visits have moved.

        Returns:
            The weights.
        """
        parts = len(_kind(weighted)._fields)
        rows = jnp.pad(table, ((0, 0), (0, table.shape[1] * (parts - 1) + 1)))
        log = UpdateLog.start(PartialReturn(ratio=1.0 if off_policy else None), rows.size)
        return cls(rows, log, weighted, summed).unchecked(logged_in_step=0)

    @property
    def table(self) -> Array:
        """The weights as the last whole episode left them, `[feature, action]`."""
        return self._parts(self.rows, self.log.pending(self.rows)).estimate

    def read(self, active: Active) -> Reading:
        """As `Weights.read`, of the weights as the last whole episode left them."""
        stored = jnp.asarray(self.rows)[self._indices(active)]
        pending = self.log.pending(stored)
        values = dot(active, self._parts(stored, pending).estimate)
        return Reading(active, values, Cache((stored, pending), self))

    def toward_return(
        self, reading: Reading, action: Any, step_size: Any, ratio: Any = 1.0, counts: Any = True
    ) -> Self:
        """w ← w + α(WG − wᵀx)x when the episode ends, where G is the return from this step on.

        Args:
            reading: The features, x.
            action: The column.
            step_size: α, a scalar.
            ratio: The first factor of W. `extend_returns` supplies the others.
            counts: A boolean scalar. Where it is false, this visit is skipped.

        Returns:
            Weights that read as before, with that update to come.
        """
        parts = self._parts(*current(self, reading).rows)
        x = counts * outer(reading.active, action, parts.estimate.shape[1])
        parts = parts.visit(x, ratio, step_size, self.summed)
        return self.written(self._indices(reading.active), parts)

    def extend_returns(
        self, reward: Array, discount: Array, last: Array, reading: Reading, next_ratio: Any = None
    ) -> tuple[Self, Reading]:
        """G = `reward` + `discount` · G′, for every return that this episode has begun.

        Args:
            reward: This step's reward, plus whatever the return bootstraps from here.
            discount: The weight of the next step's return, G′.
            last: Whether the episode ends here. G′ is then 0, and the updates take effect.
            reading: The latest reading, which is passed through so that it need not be made again.
            next_ratio: Off-policy, the importance ratio of the next action, a factor of W.

        Returns:
            The new weights, and `reading` for use with them.
        """
        if (next_ratio is None) != (self.log.by_timestamp.ratio is None):
            raise ConfigError("next_ratio: give it if and only if the weights are `off_policy`")
        step = PartialReturn.of_step(reward, discount, last, next_ratio)
        (stored, pending), extended = current(self, reading).rows, self.logged(step)
        return extended, reading._replace(cache=Cache((stored, pending.then(step)), extended))

    def caught_up(self, rows: Array, pending: PartialReturn, timestamp: Any) -> Array:
        return packed(self._parts(rows, pending), timestamp)

    def _indices(self, active: Active) -> Array:
        """Dense features also go by index, which is measured to be a quarter faster."""
        return jnp.arange(len(self.rows)) if active.indices is None else active.indices

    def _parts(self, rows: Array, pending: PartialReturn) -> Any:
        kind = _kind(self.weighted)
        parts = kind(*unpacked(rows, len(kind._fields)))
        return parts.after(jax.tree.map(lambda number: number[:, None], pending))


class OptimizedEpisodicWeights(NamedTuple):
    """Like `EpisodicWeights`, but an optimizer takes one step along an episode's summed `changes`.

    The `estimate` of those is 0 between steps, so that an episode's end leaves their sum there.
    """

    weights: OptimizedWeights
    changes: StepSizeRows

    @classmethod
    def start(cls, weights: OptimizedWeights) -> OptimizedEpisodicWeights:
        zeros = jnp.zeros_like(weights.table)
        return cls(weights, StepSizeRows(zeros, zeros, zeros, zeros))

    @property
    def table(self) -> Array:
        return self.weights.table

    def at_rate(self, rate: Any) -> OptimizedEpisodicWeights:
        return self._replace(weights=self.weights.at_rate(rate))

    def read(self, active: Active) -> Reading:
        return self.weights.read(active)

    def toward_return(
        self, reading: Reading, action: Any, step_size: Any, ratio: Any = 1.0, counts: Any = True
    ) -> OptimizedEpisodicWeights:
        zeros = jnp.zeros_like(self.table)
        x = Weights(zeros).add(reading.active, action, counts).table
        changes = self.changes._replace(estimate=self.table).visit(x, ratio, step_size, summed=True)
        return self._replace(changes=changes._replace(estimate=zeros))

    def extend_returns(
        self, reward: Array, discount: Array, last: Array, reading: Reading, next_ratio: Any = None
    ) -> tuple[OptimizedEpisodicWeights, Reading]:
        changes = self.changes.after(PartialReturn.of_step(reward, discount, last, next_ratio))
        weights = self.weights.moved_if(last, changes.estimate)
        changes = changes._replace(estimate=jnp.zeros_like(self.table))
        return OptimizedEpisodicWeights(weights, changes), reading


def _kind(weighted: bool) -> Any:
    return WeightedMeanRows if weighted else StepSizeRows
