"""Randomized least-squares value iteration."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular

from jaxrl_tab.agents.finite_horizon import PlanningAgent, PlanningState, check_room
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.features import Features, Tabular, as_vector

_MOST_FEATURES = 1024

type Regression = Callable[[Array, Array], Array]
"""From a key and the sums of the targets to one draw of the values, both `[action, state]`."""


class RLSVI(PlanningAgent):
    """RLSVI: for each episode, fits each stage's values by Bayesian regression and draws from that.

    From the last stage to the first, it regresses y = R + γ max Q′ on the features of all steps so
    far, and draws w ~ N(CXᵀy/σ², C), where C = (XᵀX/σ² + I/v)⁻¹. It draws values and not a whole
    model, so it reaches larger tasks than `PSRL`. States must be discrete, as it keeps its steps as
    counts. Its `weights` are the first stage's values by state, whatever the features.

    References:
        Osband, Van Roy and Wen (2016), *Generalization and Exploration via Randomized Value
        Functions*.
    """

    noise: float = fields.number(0.3, above=0, doc="Assumed standard deviation of a target, σ.")
    prior_std: float = fields.number(
        1.0, above=0, doc="Standard deviation of a weight's prior, √v."
    )
    features: Features = fields.part(Tabular(), Features, doc="What the values are linear in.")

    def check(self, env: Environment) -> None:
        super().check(env)
        if not self._is_tabular:
            if (size := self.features.size(env)) > _MOST_FEATURES:
                raise self.error("features", f"are {size:,}; the limit is {_MOST_FEATURES:,}")
            check_room(self, "features", "features × states", size * self.shape(env)[0])

    def step_cost(self, env: Environment) -> float:
        states, actions = self.shape(env)
        return super().step_cost(env) + actions * states * self._width(env)

    def init(self, env: Environment, key: Array) -> PlanningState:
        return super().init(env, key)._replace(drawn=self.features.draw(env, key))

    def plan(self, env: Environment, state: PlanningState, key: Array) -> Array:
        model, draw = state.model, self._regression(env, state)

        def backup(stage: Array, next_values: Array, old: Array) -> Array:
            target_sums = model.tries * model.backup(next_values, env.gamma)
            return draw(jax.random.fold_in(key, stage), target_sums)

        return self.solve_backwards(env, state, backup)

    def _regression(self, env: Environment, state: PlanningState) -> Regression:
        """All stages share C = σ²(XᵀX + ridge · I)⁻¹, which has a block for each action."""
        tries = state.model.tries.astype(float)
        ridge, noise = (self.noise / self.prior_std) ** 2, self.noise * state.reward_scale
        if self._is_tabular:  # XᵀX is the diagonal of counts
            shrink, spread = 1 / (tries + ridge), noise / jnp.sqrt(tries + ridge)
            return lambda key, sums: shrink * sums + spread * jax.random.normal(key, sums.shape)

        def vector(observation: Array) -> Array:
            return as_vector(self.features.encode(env, observation, state.drawn), size)

        size = self.features.size(env)
        x = jax.vmap(vector)(jnp.arange(self.shape(env)[0], dtype=jnp.int32))
        gram = jnp.einsum("as,sf,sg->afg", tries, x, x, precision="highest")
        root = jnp.linalg.cholesky(gram + ridge * jnp.eye(size)[None])

        def draw(key: Array, sums: Array) -> Array:
            moments = jnp.matmul(sums, x, precision="highest")[..., None]
            whitened = solve_triangular(root, moments, lower=True)
            whitened += noise * jax.random.normal(key, whitened.shape)
            weights = solve_triangular(root, whitened, lower=True, trans="T")[..., 0]
            return jnp.matmul(weights, x.T, precision="highest")

        return draw

    @property
    def _is_tabular(self) -> bool:
        return type(self.features) is Tabular

    def _width(self, env: Environment) -> int:
        return 1 if self._is_tabular else self.features.size(env)
