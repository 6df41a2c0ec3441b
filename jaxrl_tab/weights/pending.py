"""What following a trace does to a row of weights, in a form that an `UpdateLog` can compose."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array


class PendingUpdate(NamedTuple):
    """The map (w, z) → (w + `change` · z, `decay` · z)."""

    change: Any = 0.0
    decay: Any = 1.0

    @property
    def kept(self) -> float:
        return 1.0

    def identity(self) -> PendingUpdate:
        return PendingUpdate()

    def then(self, later: PendingUpdate) -> PendingUpdate:
        return PendingUpdate(self.change + later.change * self.decay, self.decay * later.decay)


class ShrinkingUpdate(NamedTuple):
    """The map (w, z) → (`kept` · w + `change` · z, `decay` · z)."""

    kept: Any = 1.0
    change: Any = 0.0
    decay: Any = 1.0

    def identity(self) -> ShrinkingUpdate:
        return ShrinkingUpdate()

    def then(self, later: Any) -> ShrinkingUpdate:
        change = later.kept * self.change + later.change * self.decay
        return ShrinkingUpdate(self.kept * later.kept, change, self.decay * later.decay)


def updated(
    weights: Array, traces: Array, update: PendingUpdate | ShrinkingUpdate
) -> tuple[Array, Array]:
    """Rows of both after an `update`, which is one for each row or one for all."""
    numbers = update.kept, update.change, update.decay
    kept, change, decay = (jnp.reshape(number, (-1, 1)) for number in numbers)
    return kept * weights + change * traces, decay * traces
