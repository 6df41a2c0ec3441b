"""What following a trace does to a row of weights, in a form that a `Ledger` can compose."""

from typing import Any, NamedTuple


class Owed(NamedTuple):
    """The map (w, z) → (w + `change` · z, `decay` · z)."""

    change: Any = 0.0
    decay: Any = 1.0

    @property
    def kept(self) -> float:
        return 1.0

    def nothing(self) -> Owed:
        return Owed()

    def then(self, later: Owed) -> Owed:
        return Owed(self.change + later.change * self.decay, self.decay * later.decay)


class ShrinkingOwed(NamedTuple):
    """The map (w, z) → (`kept` · w + `change` · z, `decay` · z)."""

    kept: Any = 1.0
    change: Any = 0.0
    decay: Any = 1.0

    def nothing(self) -> ShrinkingOwed:
        return ShrinkingOwed()

    def then(self, later: Any) -> ShrinkingOwed:
        change = later.kept * self.change + later.change * self.decay
        return ShrinkingOwed(self.kept * later.kept, change, self.decay * later.decay)
