"""Estimates that change only when an episode ends, with no buffer and no backward pass.

A return is linear in the rewards that follow a visit. So each row gathers, as the rewards arrive,
the change that the episode will make to it, and takes it on when it is next read after the end (van
Hasselt and Sutton, 2015). A step costs the same however long episodes are, and none is ever cut.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.features import Active
from jaxrl_tab.weights.cache import Cache, current
from jaxrl_tab.weights.ledger import Ledger
from jaxrl_tab.weights.plain import Reading, dot, outer
from jaxrl_tab.weights.stamped import StampedRows

_ENDED = -1.0


class Sequel(NamedTuple):
    """What followed a visit, as far as the end of its episode.

    `reward` is the discounted sum, and `discount` applies to the next reward, or is `_ENDED`. Both
    include `ratio`, the product of the importance ratios, which is `None` on-policy.
    """

    reward: Any = 0.0
    ratio: Any = None
    discount: Any = 1.0

    @classmethod
    def of_step(cls, reward: Array, discount: Array, last: Array, next_ratio: Any) -> Sequel:
        ratio = 1.0 if next_ratio is None else jnp.where(last, 1, next_ratio)
        discount = jnp.where(last, _ENDED, ratio * discount)
        return cls(ratio * reward, None if next_ratio is None else ratio, discount)

    @property
    def ended(self) -> Array:
        return self.discount < 0

    def nothing(self) -> Sequel:
        return Sequel(ratio=None if self.ratio is None else 1.0)

    def reweighted(self, amount: Any) -> Any:
        return amount if self.ratio is None else self.ratio * amount

    def then(self, later: Sequel) -> Sequel:
        joined = Sequel(
            later.reweighted(self.reward) + self.discount * later.reward,
            None if self.ratio is None else later.reweighted(self.ratio),
            jnp.where(later.ended, _ENDED, self.discount * later.discount),
        )
        return jax.tree.map(lambda own, both: jnp.where(self.ended, own, both), self, joined)


class Stepped(NamedTuple):
    """Rows for w ← w + α(G − wᵀx)x, visit by visit. So far the change is `returns` + `offset`."""

    estimate: Array
    returns: Array
    trace: Array
    offset: Array

    def visit(self, x: Array, ratio: Any, alpha: Any, summed: bool) -> Stepped:
        """If `summed`, each error is against the first weights, whatever earlier visits did."""

        def inner(rows: Array) -> Array:
            return jnp.sum(x * rows)

        def moved(part: Array, target: Any) -> Array:
            return part + alpha * (target if summed else target - inner(part)) * x

        return self._replace(
            returns=moved(self.returns, 0),
            trace=moved(self.trace, ratio),
            offset=moved(self.offset, -inner(self.estimate)),
        )

    def after(self, sequel: Sequel) -> Stepped:
        returns = sequel.reweighted(self.returns) + sequel.reward * self.trace
        pending = returns, sequel.discount * self.trace, self.offset
        estimate = self.estimate + jnp.where(sequel.ended, returns + self.offset, 0)
        return Stepped(estimate, *(jnp.where(sequel.ended, 0, part) for part in pending))


class Weighted(NamedTuple):
    """Rows for the weighted mean ΣWG / ΣW. `mass` is this episode's share of ΣW."""

    estimate: Array
    returns: Array
    trace: Array
    mass: Array
    earlier_mass: Array

    def visit(self, x: Array, ratio: Any) -> Weighted:
        return self._replace(trace=self.trace + ratio * x, mass=self.mass + ratio * x)

    def after(self, sequel: Sequel) -> Weighted:
        returns = sequel.reweighted(self.returns) + sequel.reward * self.trace
        mass = sequel.reweighted(self.mass)
        total = self.earlier_mass + jnp.where(sequel.ended, mass, 0)
        change = (returns - mass * self.estimate) / jnp.where(total > 0, total, 1)
        pending = returns, sequel.discount * self.trace, mass
        returns, trace, mass = (jnp.where(sequel.ended, 0, part) for part in pending)
        return Weighted(
            self.estimate + jnp.where(sequel.ended, change, 0), returns, trace, mass, total
        )


class EpisodicWeights(StampedRows):
    """Each row holds the parts of its `kind`, `Stepped` or `Weighted`, and then its stamp."""

    kind: Any = fields.static()

    @classmethod
    def start(cls, table: Array, kind: Any, off_policy: bool) -> EpisodicWeights:
        rows = jnp.pad(table, ((0, 0), (0, table.shape[1] * (len(kind._fields) - 1) + 1)))
        ledger = Ledger.start(Sequel(ratio=1.0 if off_policy else None), rows.size)
        return cls(rows, ledger, kind).unchecked(entries=0)

    @property
    def table(self) -> Array:
        """The weights as the last whole episode left them."""
        return self._parts(self.rows, self.ledger.owed(self.rows[:, -1])).estimate

    def read(self, active: Active) -> Reading:
        stored = jnp.asarray(self.rows)[self._indices(active)]
        owed = self.ledger.owed(stored[:, -1])
        values = dot(active, self._parts(stored, owed).estimate)
        return Reading(active, values, Cache((stored, owed), self))

    def visit(self, reading: Reading, action: Any, size: Any, *args: Any) -> Self:
        """Begin a return at this `reading`. A `size` of 0 skips it; rows take `args`."""
        parts = self._parts(*current(self, reading).rows)
        x = size * outer(reading.active, action, parts.estimate.shape[1])
        rows = _joined(parts.visit(x, *args), self.ledger.now)
        return self.unchecked(rows=self.rows.at[self._indices(reading.active)].set(rows))

    def extend(self, sequel: Sequel, reading: Reading) -> tuple[Self, Reading]:
        """Add one step to every return that has begun, and keep `reading` usable."""
        (stored, owed), extended = current(self, reading).rows, self.entered(sequel)
        return extended, reading._replace(rows=Cache((stored, owed.then(sequel)), extended))

    def settled(self, rows: Array, owed: Sequel, stamp: Any) -> Array:
        return _joined(self._parts(rows, owed), stamp)

    def _parts(self, rows: Array, owed: Sequel) -> Any:
        parts = self.kind(*jnp.split(rows[:, :-1], len(self.kind._fields), axis=1))
        return parts.after(jax.tree.map(lambda number: number[:, None], owed))

    def _indices(self, active: Active) -> Array:
        return jnp.arange(len(self.rows)) if active.indices is None else active.indices


def _joined(parts: Any, stamp: Any) -> Array:
    stamps = jnp.full((len(parts.estimate), 1), stamp, parts.estimate.dtype)
    return jnp.concatenate([*parts, stamps], axis=1)
