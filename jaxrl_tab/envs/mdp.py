"""A finite task given as arrays."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import children, is_traced
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import discount
from jaxrl_tab.envs.finite import FiniteEnvironment

_TOLERANCE = 1e-5


class FiniteMDP(FiniteEnvironment):
    """A Markov decision process from `[state, action, next state]` probabilities.

    With `next_state`, the last axis lists outcomes instead, which suits a large sparse task.
    `reward`, `reward_std` and `terminated` have that shape, or leave out trailing axes.
    """

    probability: Any = fields.array(doc="[state, action, next state or outcome].")
    reward: Any = fields.array(doc="Mean reward.")
    next_state: Any = fields.array(None, doc="Where each outcome leads.")
    terminated: Any = fields.array(None, doc="Which outcomes end the episode.")
    terminal: Any = fields.array(None, doc="States that end it on entry: a mask or their numbers.")
    start: Any = fields.array(0, doc="The first state, or a distribution over states.")
    legal: Any = fields.array(None, doc="[state, action] mask of the actions allowed.")
    reward_std: Any = fields.array(None, doc="Standard deviation of a normal reward.")
    gamma: float = discount(0.99)

    # Found once from the values, because shapes follow from them.
    support: Any = fields.declare(fields.Spec(), None, init=False, repr=False)
    start_states: Any = fields.declare(fields.Spec(), None, init=False, repr=False)

    def validate(self) -> None:
        self._check_shapes()
        if not is_traced([v for v in children(self).values() if np.ndim(v)] + [self.start]):
            self._check_values()
            if self.next_state is None:
                impossible = self.probability == 0
                outcomes = max((~impossible).sum(-1).max(), 1)
                support = np.argsort(impossible, axis=-1, kind="stable")[..., :outcomes]
                object.__setattr__(self, "support", support.astype(np.int32))
            if self.start.ndim:
                object.__setattr__(self, "start_states", np.flatnonzero(self.start))

    def model(self) -> Model:
        shape = self.probability.shape

        def by_outcome(values: Any, dtype: Any) -> Array:
            values = jnp.asarray(values).astype(dtype)
            full = jnp.broadcast_to(values.reshape(values.shape + (1,) * (3 - values.ndim)), shape)
            return full if self.support is None else jnp.take_along_axis(full, self.support, -1)

        dense = np.arange(shape[0])[None, None]
        next_state = by_outcome(dense if self.next_state is None else self.next_state, jnp.int32)
        terminal = self._terminal(jnp)
        terminated = by_outcome(False if self.terminated is None else self.terminated, bool)
        if jnp.ndim(self.start):
            states = jnp.arange(shape[0]) if self.start_states is None else self.start_states
            start = jnp.asarray(self.start, float)[states]
        else:
            states, start = jnp.asarray(self.start).reshape(1), jnp.ones(1)
        probability = by_outcome(self.probability, float)
        total = probability.sum(-1, keepdims=True)
        return Model(
            probability=probability / jnp.where(total > 0, total, 1),
            next_state=next_state,
            reward=by_outcome(self.reward, float),
            terminated=terminated | terminal[next_state],
            terminal=terminal,
            start_states=jnp.asarray(states).astype(jnp.int32),
            start_probability=start / start.sum(),
            reward_std=None if self.reward_std is None else by_outcome(self.reward_std, float),
            legal=None if self.legal is None else jnp.asarray(self.legal).astype(bool),
        )

    def _terminal(self, xp: Any) -> Any:
        """`terminal` as a mask, in NumPy or JAX."""
        given = xp.asarray(xp.zeros(0, int) if self.terminal is None else self.terminal)
        return given if given.dtype == bool else xp.isin(xp.arange(len(self.probability)), given)

    def _check_shapes(self) -> None:
        shape = self.probability.shape
        if len(shape) != 3 or 0 in shape or (self.next_state is None and shape[0] != shape[2]):
            raise self.error("probability", f"must be [state, action, next state]; got {shape}")
        leading = [shape[:axes] for axes in range(4)]
        allowed = dict.fromkeys(("reward", "reward_std", "terminated"), leading)
        allowed |= {"next_state": [shape], "legal": [shape[:2]], "start": leading[:2]}
        if self.terminal is not None and self.terminal.dtype == bool:
            allowed["terminal"] = [shape[:1]]
        for name, shapes in allowed.items():
            if (value := getattr(self, name)) is not None and value.shape not in shapes:
                options = " or ".join(map(str, shapes))
                raise self.error(name, f"must have shape {options}; got {value.shape}")

    def _check_values(self) -> None:
        states, actions, _ = self.probability.shape
        numbered = {"next_state": self.next_state, "start": None if self.start.ndim else self.start}
        if self.terminal is not None and self.terminal.dtype != bool:
            numbered["terminal"] = self.terminal
            if self.terminal.shape == (states,) and len(np.unique(self.terminal)) < states:
                raise self.error("terminal", "a mask must hold true and false, not numbers")
        for name, value in numbered.items():
            if value is not None:
                outside = (value < 0) | (value >= states) | (value % 1 != 0)
                self._refuse(name, outside, f"must be a state from 0 to {states - 1}", value)
        for name in ("probability", "reward_std", "start"):
            if (value := getattr(self, name)) is not None:
                self._refuse(name, value < 0, "must not be negative", value)
        for name in ("legal", "terminated"):
            if (value := getattr(self, name)) is not None:
                self._refuse(name, (value != 0) & (value != 1), "must be true or false", value)

        terminal = self._terminal(np)
        legal = np.ones((states, actions), bool) if self.legal is None else self.legal != 0
        self._refuse("legal", ~legal.any(1) & ~terminal, "a state needs an action", legal.sum(1))
        sums = self.probability.sum(-1)
        unfit = (abs(sums - 1) > _TOLERANCE) & legal & ~terminal[:, None]
        self._refuse("probability", unfit, "each row must sum to 1", sums)
        start = self.start if self.start.ndim else np.arange(states) == self.start
        self._refuse("start", abs(start.sum() - 1) > _TOLERANCE, "must sum to 1", start.sum())
        self._refuse("start", (start > 0) & terminal, "must not be terminal", np.arange(states))

    def _refuse(self, name: str, faults: Any, cause: str, values: Any) -> None:
        if np.any(faults):
            where = np.argwhere(faults)[0].tolist()
            place = f" at {where}" if where else ""
            raise self.error(name, f"{cause}; got {values[tuple(where)]:g}{place}")
