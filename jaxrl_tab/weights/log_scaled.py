"""A table that can be scaled as a whole, with no pass over it."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.features import Active
from jaxrl_tab.weights.plain import Weights


class LogScaled(NamedTuple):
    """Part of the operations of `Weights`, for sparse features, where `scaled` touches no entry.

    An entry takes on the factors that it has missed when it is read. They are summed as logarithms,
    as their product would soon underflow.

    Attributes:
        stored: Each entry as it was last written.
        written_at: The `log_scale` at that time.
        log_scale: The sum of the logarithms of all factors so far.
    """

    stored: Weights
    written_at: Weights
    log_scale: Array

    @property
    def table(self) -> Array:
        """As `Weights.table`."""
        return self.stored.table * jnp.exp(self.log_scale - self.written_at.table)

    def entries(self, active: Active, action: Any) -> Array:
        """As `Weights.entries`."""
        missed = self.log_scale - self.written_at.entries(active, action)
        return self.stored.entries(active, action) * jnp.exp(missed)

    def with_entries(self, active: Active, action: Any, entries: Array) -> LogScaled:
        """As `Weights.with_entries`."""
        return self._replace(
            stored=self.stored.with_entries(active, action, entries),
            written_at=self.written_at.with_entries(active, action, self.log_scale),
        )

    def scaled(self, factor: Array) -> LogScaled:
        """As `Weights.scaled`, for a factor above 0."""
        return self._replace(log_scale=self.log_scale + jnp.log(factor))


def shrinkable(table: Array, example: Active) -> Weights | LogScaled:
    """A table that is `scaled` in every step, in the faster form for features like `example`."""
    if example.indices is None:
        return Weights(table)
    return LogScaled(Weights(table), Weights(jnp.zeros_like(table)), jnp.zeros(()))
