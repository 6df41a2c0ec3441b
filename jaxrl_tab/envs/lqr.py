"""The linear-quadratic regulator, and its exact solution."""

import contextlib
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.protocols import Environment, discount, time_limit
from jaxrl_tab.core.spaces import Box

_DOUBLINGS = 40  # of the horizon
_ROUNDING = 1e-6


def _number_or_matrix(value: Any) -> Any:
    """A number stays one, so that a sweep of it is labelled by numbers."""
    array = fields.as_array(value)
    return array if array.ndim else fields.Range()(array)


def _matrix(default: float, doc: str) -> Any:
    spec = fields.Spec(doc=doc, convert=_number_or_matrix, accepts="a number or a matrix")
    return fields.declare(spec, default)


class LQRSolution(NamedTuple):
    """The optimum of an `LQR` task with no time limit, as `LQR.solve` gives it.

    Attributes:
        cost_matrix: P, which solves the discounted Riccati equation, `[state, state]`.
        gain: K, of the optimal policy u = −Kx, `[action, state]`.
        noise_cost: What the noise takes from every value, γ tr(PΣ) / (1 − γ). With noise it
            is infinite at γ = 1, where K minimizes the average cost.
        curvature: R + γBᵀPB, by which other actions fall short, `[action, action]`.
    """

    cost_matrix: Array
    gain: Array
    noise_cost: Array
    curvature: Array

    def action(self, state: Array) -> Array:
        """The optimal action.

        Args:
            state: x, `[state]`.

        Returns:
            −Kx, `[action]`.
        """
        return -_times(self.gain, state)

    def value(self, state: Array) -> Array:
        """The optimal value.

        Args:
            state: x, `[state]`.

        Returns:
            V*(x) = −xᵀPx − `noise_cost`.
        """
        return -_quadratic(self.cost_matrix, state) - self.noise_cost

    def regret(self, state: Array, action: Array) -> Array:
        """How far an action falls short of the best, which the metric `"regret"` records.

        Args:
            state: x, `[state]`.
            action: u, `[action]`.

        Returns:
            V*(x) − Q*(x, u).
        """
        return _quadratic(self.curvature, action - self.action(state))


class LQR(Environment):
    """The linear-quadratic regulator: steer a linear system to 0, at a quadratic cost.

    Its actions are continuous, and `solve` gives its exact optimum, so `"regret"` is exact although
    it has no finite model. Each matrix may be a number, which stands for that multiple of the
    identity.

    Observations:
        The observation is the state x, which has no bounds. It moves to Ax + Bu + Lε, where ε is
        standard normal, so the noise has covariance Σ = LLᵀ. An episode starts at a normal x.

    Actions:
        An action is a vector u with no bounds, and one entry for each column of B.

    Rewards:
        A step from x pays −xᵀQx − uᵀRu.

    Ending:
        It never terminates. The time limit brings back a state that a poor policy has let run away.

    Examples:
        This is a mass, with a position and a velocity, that is pushed by a force.

        >>> import jaxrl_tab as rl
        >>> env = rl.envs.LQR(dynamics=[[1, 1], [0, 1]], control=[[0], [1]])
        >>> env.solve().gain.round(3).tolist()
        [[0.388, 1.182]]
    """

    dynamics: float | Array = _matrix(1.0, doc="A, [state, state].")
    control: float | Array = _matrix(1.0, doc="B, [state, action].")
    state_cost: float | Array = _matrix(1.0, doc="Q, symmetric and positive semidefinite.")
    action_cost: float | Array = _matrix(1.0, doc="R, symmetric and positive definite.")
    noise: float | Array = _matrix(0.1, doc="L, [state, state]; a number is a standard deviation.")
    start_std: float = fields.number(1.0, 0, doc="Standard deviation of each entry of a start.")
    gamma: float = discount(0.9)
    max_episode_steps: int | None = time_limit(10)

    def validate(self) -> None:
        states, actions = self._sizes
        shapes = dict.fromkeys(("dynamics", "state_cost", "noise"), (states, states))
        shapes |= {"control": (states, actions), "action_cost": (actions, actions)}
        for name, shape in shapes.items():
            if (given := np.shape(getattr(self, name))) not in ((), shape) or 0 in given:
                raise self.error(name, f"must be a number or have shape {shape}; got {given}")
        for name, kind in (("state_cost", "semidefinite"), ("action_cost", "definite")):
            if not is_traced(cost := getattr(self, name)):
                cost = np.atleast_2d(cost).astype(float)
                least, slack = np.linalg.eigvalsh(cost)[0], _ROUNDING * abs(cost).max()
                is_positive = least > 0 if kind == "definite" else least >= -slack
                if not is_positive or abs(cost - cost.T).max() > slack:
                    raise self.error(name, f"must be symmetric and positive {kind}")

    @property
    def observation_space(self) -> Box:
        return _unbounded(self._sizes[0])

    @property
    def action_space(self) -> Box:
        return _unbounded(self._sizes[1])

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = self.start_std * jax.random.normal(key, (self._sizes[0],))
        return state, state

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Array, Array, Array]:
        reward = -_quadratic(self.state_cost, state) - _quadratic(self.action_cost, action)
        noise = _times(self.noise, jax.random.normal(key, state.shape))
        state = _times(self.dynamics, state) + _times(self.control, action) + noise
        return state, state, reward, jnp.bool(False)

    def solve(self) -> LQRSolution:
        """Find the optimal policy and values, with no time limit.

        Returns:
            P, K and what follows from them, in float64. If the task is traced they have JAX's
                precision, and are NaN where there is no solution.

        Raises:
            ConfigError: If no policy has a finite cost.
        """
        xp: Any = jnp if is_traced(self) else np
        states, actions = self._sizes

        def matrix(value: Any, size: int) -> Any:
            value = xp.asarray(value, float)
            return value if value.ndim else value * xp.eye(size)

        given = self.dynamics, self.control, self.state_cost, self.noise
        a, b, q, noise = (matrix(value, states) for value in given)
        r, gamma = matrix(self.action_cost, actions), xp.asarray(self.gamma, float)
        with np.errstate(all="ignore"), jax.default_matmul_precision("highest"):
            p = _riccati(xp, gamma**0.5 * a, gamma * b @ xp.linalg.solve(r, b.T), q)
            if xp is np and not np.isfinite(p).all():
                cause = "cannot steer a costly state that the discount does not outweigh"
                raise self.error("control", f"{cause}, so no policy has a finite cost")
            curvature = r + gamma * b.T @ p @ b
            gain = gamma * xp.linalg.solve(curvature, b.T @ p @ a)
            each_step = gamma * xp.trace(p @ noise @ noise.T)
            noise_cost = each_step / xp.where(each_step == 0, 1, 1 - gamma)
        return LQRSolution(p, gain, noise_cost, curvature)

    @property
    def _sizes(self) -> tuple[int, int]:
        """The dimensions of a state and of an action."""
        square = self.dynamics, self.control, self.state_cost, self.noise
        states = next((np.shape(value)[0] for value in square if np.ndim(value)), 1)
        return states, np.shape(self.control)[1] if np.ndim(self.control) > 1 else states


def _riccati(xp: Any, a: Any, g: Any, p: Any) -> Any:
    """Solve P = Q + AᵀP(I + GP)⁻¹A from P = Q, or give NaN. Each turn doubles the horizon."""

    def doubled(now: tuple[Any, ...]) -> tuple[Any, ...]:
        a, g, p, _ = now
        inverse = xp.linalg.inv(xp.eye(len(a)) + g @ p)
        return a @ inverse @ a, g + a @ inverse @ g @ a.T, p + a.T @ p @ inverse @ a, p

    def has_settled(now: tuple[Any, ...]) -> Any:
        *_, p, before = now
        return xp.isfinite(p).all() & (abs(p - before).max() <= 1e-12 * abs(p).max())

    def turn(_: Any, now: tuple[Any, ...]) -> tuple[Any, ...]:
        return jax.lax.cond(has_settled(now), lambda now: now, doubled, now)

    now = doubled((a, g, p, p))
    if xp is jnp:
        now = jax.lax.fori_loop(0, _DOUBLINGS, turn, now)
    else:
        with contextlib.suppress(np.linalg.LinAlgError):
            for _ in range(_DOUBLINGS):
                now = now if has_settled(now) else doubled(now)
    return xp.where(has_settled(now), now[2], xp.nan)


def _unbounded(size: int) -> Box:
    return Box((-math.inf,) * size, (math.inf,) * size)


def _times(matrix: Any, vector: Array) -> Array:
    """Written as a sum, since a GPU rounds the factors of a matrix product."""
    matrix, vector = jnp.asarray(matrix, float), jnp.asarray(vector, float)
    return (matrix * vector[None]).sum(1) if matrix.ndim else matrix * vector


def _quadratic(matrix: Any, vector: Array) -> Array:
    return jnp.sum(jnp.asarray(vector, float) * _times(matrix, vector))
