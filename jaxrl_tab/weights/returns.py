"""How a row of weights gathers its update from returns that are not yet complete.

A return is linear in the rewards that follow a visit. So each row gathers, as the rewards arrive,
the change that the episode will make to it (van Hasselt and Sutton, 2015).
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

_ENDED = -1.0


class PartialReturn(NamedTuple):
    """Some consecutive steps of a return, as far as the end of their episode.

    Attributes:
        reward: The discounted sum of their rewards, times `ratio`.
        ratio: The product of their importance ratios, or `None` on-policy.
        discount: What multiplies the next reward, `ratio` included, or `_ENDED`.
    """

    reward: Any = 0.0
    ratio: Any = None
    discount: Any = 1.0

    @classmethod
    def of_step(cls, reward: Array, discount: Array, last: Array, next_ratio: Any) -> PartialReturn:
        ratio = 1.0 if next_ratio is None else jnp.where(last, 1, next_ratio)
        discount = jnp.where(last, _ENDED, ratio * discount)
        return cls(ratio * reward, None if next_ratio is None else ratio, discount)

    @property
    def ended(self) -> Array:
        return self.discount < 0

    def identity(self) -> PartialReturn:
        return PartialReturn(ratio=None if self.ratio is None else 1.0)

    def reweighted(self, amount: Any) -> Any:
        return amount if self.ratio is None else self.ratio * amount

    def then(self, later: PartialReturn) -> PartialReturn:
        joined = PartialReturn(
            later.reweighted(self.reward) + self.discount * later.reward,
            None if self.ratio is None else later.reweighted(self.ratio),
            jnp.where(later.ended, _ENDED, self.discount * later.discount),
        )
        return jax.tree.map(lambda own, both: jnp.where(self.ended, own, both), self, joined)


class StepSizeRows(NamedTuple):
    """Rows for w ← w + α(WG − wᵀx)x, visit by visit. Each part is `[row, action]`.

    Attributes:
        estimate: The weights that the episode began with.
        returns: The part of their change that comes from the rewards so far.
        trace: What the next reward will add to that, for each unit.
        offset: The part that comes from the estimates themselves.
    """

    estimate: Array
    returns: Array
    trace: Array
    offset: Array

    def visit(self, x: Array, ratio: Any, alpha: Any, summed: bool) -> StepSizeRows:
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

    def after(self, later: PartialReturn) -> StepSizeRows:
        returns = later.reweighted(self.returns) + later.reward * self.trace
        unfinished = returns, later.discount * self.trace, self.offset
        estimate = self.estimate + jnp.where(later.ended, returns + self.offset, 0)
        return StepSizeRows(estimate, *(jnp.where(later.ended, 0, part) for part in unfinished))


class WeightedMeanRows(NamedTuple):
    """Rows for the weighted mean ΣWG / ΣW. Each part is `[row, action]`.

    Attributes:
        estimate: The mean over earlier episodes.
        returns: This episode's share of ΣWG, from the rewards so far.
        trace: What the next reward will add to that, for each unit.
        mass: This episode's share of ΣW.
        earlier_mass: ΣW over earlier episodes.
    """

    estimate: Array
    returns: Array
    trace: Array
    mass: Array
    earlier_mass: Array

    def visit(self, x: Array, ratio: Any, alpha: Any, summed: bool) -> WeightedMeanRows:
        """A mean has no step size, and the order of its visits does not matter."""
        return self._replace(trace=self.trace + ratio * x, mass=self.mass + ratio * x)

    def after(self, later: PartialReturn) -> WeightedMeanRows:
        returns = later.reweighted(self.returns) + later.reward * self.trace
        mass = later.reweighted(self.mass)
        total = self.earlier_mass + jnp.where(later.ended, mass, 0)
        change = (returns - mass * self.estimate) / jnp.where(total > 0, total, 1)
        unfinished = returns, later.discount * self.trace, mass
        returns, trace, mass = (jnp.where(later.ended, 0, part) for part in unfinished)
        estimate = self.estimate + jnp.where(later.ended, change, 0)
        return WeightedMeanRows(estimate, returns, trace, mass, total)
