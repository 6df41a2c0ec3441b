"""Jack's car rental."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln, xlogy

from jaxrl_tab.core import fields
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import discount
from jaxrl_tab.envs.finite import FiniteEnvironment
from jaxrl_tab.kernels.gp import product


class CarRental(FiniteEnvironment):
    """Jack's car rental, in which cars are moved overnight between two sites.

    It is the textbook's test of policy iteration. Requests and returns follow Poisson
    distributions. A returned car can be rented from the next day on, and cars beyond a site's
    `capacity` are lost.

    Observations:
        The state is `first * (capacity + 1) + second`, from the cars at each site in the evening.
        Both sites start half full.

    Actions:
        Action a moves a − `most_moved` cars from the first site to the second, so the low actions
        move cars the other way. Moving more cars than a site has is illegal.

    Rewards:
        A step pays the day's takings less the cost of the move. The takings are not sampled: they
        are the expected ones, given the cars that are left in the evening.

    Ending:
        The task never ends.

    References:
        Sutton and Barto (2018), Example 4.2.
    """

    capacity: int = fields.integer(20, 1, 40, static=True, doc="Cars that a site holds.")
    most_moved: int = fields.integer(5, 0, 10, static=True, doc="Most cars moved in a night.")
    rent: float = fields.number(10.0, doc="Income from a rental.")
    moving_cost: float = fields.number(2.0, doc="Cost of moving a car.")
    first_requests: float = fields.number(3.0, 0, doc="Mean requests a day at the first site.")
    second_requests: float = fields.number(4.0, 0, doc="Mean requests a day at the second.")
    first_returns: float = fields.number(3.0, 0, doc="Mean returns a day at the first site.")
    second_returns: float = fields.number(2.0, 0, doc="Mean returns a day at the second.")
    gamma: float = discount(0.9)

    def model(self) -> Model:
        size = self.capacity + 1
        first, second = jnp.divmod(jnp.arange(size**2)[:, None], size)
        moved = jnp.arange(-self.most_moved, self.most_moved + 1)[None]
        morning = (
            jnp.clip(first - moved, 0, self.capacity),
            jnp.clip(second + moved, 0, self.capacity),
        )
        chance_1, rented_1 = (
            t[morning[0]] for t in self._day(self.first_requests, self.first_returns)
        )
        chance_2, rented_2 = (
            t[morning[1]] for t in self._day(self.second_requests, self.second_returns)
        )
        shape = *morning[0].shape, size**2
        rented = (rented_1[..., :, None] + rented_2[..., None, :]).reshape(shape)
        return Model.of(
            probability=(chance_1[..., :, None] * chance_2[..., None, :]).reshape(shape),
            next_state=jnp.arange(size**2),
            reward=self.rent * rented - self.moving_cost * abs(moved)[..., None],
            start=self.capacity // 2 * (size + 1),
            legal=(moved <= first) & (-moved <= second),
        )

    def _day(self, requests: Any, returns: Any) -> tuple[Array, Array]:
        """By a site's `[morning, evening]` cars: the chance, and the mean number rented."""
        cars = jnp.arange(self.capacity + 1)
        rented = cars[:, None] - cars[None]
        renting = _poisson_with_tail(requests, rented, lumped=cars[None] == 0)
        returning = _poisson_with_tail(returns, -rented, lumped=cars[None] == self.capacity)
        chance, total_rented = product(renting, returning), product(renting * rented, returning)
        return chance, total_rented / jnp.where(chance > 0, chance, 1)


def _poisson_with_tail(mean: Any, count: Array, lumped: Array) -> Array:
    """Rows of Poisson probabilities, with whatever is left over in the `lumped` column."""
    whole = jnp.maximum(count, 0).astype(float)
    exactly = jnp.exp(xlogy(whole, mean) - mean - gammaln(whole + 1))
    exactly = jnp.where((count >= 0) & ~lumped, exactly, 0)
    return jnp.where(lumped, jnp.maximum(1 - exactly.sum(1, keepdims=True), 0), exactly)
