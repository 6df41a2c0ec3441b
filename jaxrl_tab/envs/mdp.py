"""A finite task given as arrays."""

import contextlib
import sys
from collections.abc import Callable
from dataclasses import MISSING
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import children, is_traced
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import discount
from jaxrl_tab.envs.finite import FiniteEnvironment

SUM_TOLERANCE = 1e-5
_BY_OUTCOME = ("probability", "reward", "next_state", "terminated", "reward_std")


def is_sparse(value: Any) -> bool:
    """Whether it is one of SciPy's sparse matrices, of which none exists before their import."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(value)


def _as_table(value: Any) -> Any:
    """An array that need not be finite: whether it may hold NaN depends on the other fields."""
    if any(map(is_sparse, value if isinstance(value, list | tuple) else [value])):
        raise ConfigError("cannot be sparse; from_mdptoolbox takes a matrix for each action")
    with contextlib.suppress(TypeError, ValueError):
        if (copy := np.array(value)).dtype.kind == "f":
            return copy
    return fields.as_array(value)


def _table(default: Any = MISSING, *, doc: str) -> Any:
    return fields.declare(fields.Spec(doc=doc, convert=_as_table, accepts="an array"), default)


class FiniteMDP(FiniteEnvironment):
    """A Markov decision process that you give as arrays.

    `probability` is `[state, action, next state]`. For a large sparse task, give `next_state` too:
    the last axis then lists outcomes, padded with probability 0. `reward`, `reward_std` and
    `terminated` have the same shape or leave out trailing axes, so a `[state, action]` reward will
    do. The axes are read in that order even if they are equally long, so give arrays that begin
    with the action to `from_mdptoolbox`.

    Each row of probabilities must sum to 1. Entries that no step uses are ignored, and may be NaN:
    those of an illegal action, a terminal state or an outcome of probability 0.

    Observations:
        The observation is the state, which indexes the first axis.

    Actions:
        The action indexes the second axis. All are legal unless `legal` says otherwise.

    Rewards:
        A step pays its entry of `reward`, plus normal noise if `reward_std` is given.

    Ending:
        The episode terminates on entering a `terminal` state, or with an outcome that is marked
        `terminated`. With neither, the task never ends.

    Examples:
        A machine is sound or broken, and can be worked or repaired.

        >>> import jaxrl_tab as rl
        >>> machine = rl.envs.FiniteMDP(
        ...     probability=[[[0.9, 0.1], [1, 0]], [[0, 1], [1, 0]]],
        ...     reward=[[1, -1], [0, -1]],
        ... )
        >>> machine.observation_space, machine.num_actions
        (Discrete(size=2), 2)
    """

    probability: Any = _table(doc="Probabilities, as [state, action, next state or outcome].")
    reward: Any = _table(doc="Mean reward.")
    next_state: Any = _table(None, doc="Where each outcome leads.")
    terminated: Any = _table(None, doc="Which outcomes end the episode.")
    terminal: Any = fields.array(
        None, doc="States that end the episode on entry: a mask, or their numbers."
    )
    start: Any = fields.array(
        None, doc="First state, or its distribution; None for the first non-terminal state."
    )
    legal: Any = fields.array(None, doc="[state, action] mask of the actions allowed.")
    reward_std: Any = _table(None, doc="Standard deviation of a normal reward.")
    gamma: float = discount(0.99)

    # Found once from the values, because shapes follow from them.
    support: Any = fields.declare(fields.Spec(), None, init=False, repr=False)
    start_states: Any = fields.declare(fields.Spec(), None, init=False, repr=False)

    def validate(self) -> None:
        self._check_shapes()
        if not is_traced([v for v in children(self).values() if np.ndim(v)] + [self.start]):
            self._check_values()
            if self.next_state is None:
                impossible = ~(np.isfinite(self.probability) & (self.probability > 0))
                outcomes = max((~impossible).sum(-1).max(), 1)
                support = np.argsort(impossible, axis=-1, kind="stable")[..., :outcomes]
                object.__setattr__(self, "support", support.astype(np.int32))
            if np.ndim(self.start):
                object.__setattr__(
                    self, "start_states", np.flatnonzero(self.start).astype(np.int32)
                )

    def model(self) -> Model:
        shape = self.probability.shape

        def by_outcome(values: Any) -> Array:
            # With no type named, JAX may reuse the copy that it made at another precision.
            values = jnp.asarray(values, jnp.result_type(values))
            full = jnp.broadcast_to(values.reshape(values.shape + (1,) * (3 - values.ndim)), shape)
            return full if self.support is None else jnp.take_along_axis(full, self.support, -1)

        def cleared(values: Any, is_unused: Array, low: Any = -np.inf, high: Any = np.inf) -> Array:
            """By outcome, with 0 in place of what makes no sense and is never used."""
            values = by_outcome(values)
            if values.dtype == bool:
                return values
            return jnp.where(is_unused & ~((values > low) & (values < high)), 0, values)

        terminal = self._terminal(jnp)
        legal = None if self.legal is None else jnp.asarray(self.legal).astype(bool)
        is_idle = ~self._acts(jnp)[..., None]
        probability = cleared(self.probability, is_idle, low=0).astype(float)
        is_unused = is_idle | (probability == 0)
        following = np.arange(shape[0])[None, None] if self.next_state is None else self.next_state
        next_state = cleared(following, is_unused, 0, shape[0]).astype(jnp.int32)
        terminated = cleared(False if self.terminated is None else self.terminated, is_unused)
        if self.start is not None and jnp.ndim(self.start):
            states = jnp.arange(shape[0]) if self.start_states is None else self.start_states
            start = jnp.asarray(self.start, float)[states]
        else:
            first = terminal.argmin() if self.start is None else self.start
            states, start = jnp.asarray(first).reshape(1), jnp.ones(1)
        total, spread = probability.sum(-1, keepdims=True), self.reward_std
        return Model(
            probability=probability / jnp.where(total > 0, total, 1),
            next_state=next_state,
            reward=cleared(self.reward, is_unused).astype(float),
            terminated=terminated.astype(bool) | terminal[next_state],
            terminal=terminal,
            start_states=jnp.asarray(states).astype(jnp.int32),
            start_probability=start / start.sum(),
            reward_std=None if spread is None else cleared(spread, is_unused, low=0).astype(float),
            legal=legal,
        )

    def _acts(self, xp: Any) -> Any:
        """The `[state, action]` pairs that a step may begin with, in NumPy or JAX."""
        legal = xp.ones(self.probability.shape[:2]) if self.legal is None else self.legal
        return (xp.asarray(legal) != 0) & ~self._terminal(xp)[:, None]

    def _terminal(self, xp: Any) -> Any:
        """`terminal` as a mask, in NumPy or JAX."""
        given = xp.asarray(xp.zeros(0, int) if self.terminal is None else self.terminal)
        return given if given.dtype == bool else xp.isin(xp.arange(len(self.probability)), given)

    def _check_shapes(self) -> None:
        shape = self.probability.shape
        if len(shape) != 3 or 0 in shape or (self.next_state is None and shape[0] != shape[2]):
            cause = f"must be [state, action, next state]; got {shape}"
            if len(shape) == 3 and shape[1] == shape[2] > 0:
                cause += ". from_mdptoolbox takes [action, state, next state]"
            raise self.error("probability", cause)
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
        states, start = len(self.probability), self.start
        numbered = {"next_state": self.next_state, "start": None if np.ndim(start) else start}
        if self.terminal is not None and self.terminal.dtype != bool:
            numbered["terminal"] = self.terminal
            given = self.terminal
            has_every_state = given.size == states and len(np.unique(given)) < states
            if has_every_state or (given.size > 2 and np.isin(given, (0, 1)).all()):
                raise self.error("terminal", "a mask must hold true and false, not numbers")
            if given.squeeze().ndim > 1:
                raise self.error("terminal", f"must be a list of states; got shape {given.shape}")
        acts, terminal = self._acts(np), self._terminal(np)
        used = acts[..., None] & (self.probability != 0)

        def refuse(name: str, is_wrong: Callable[[Any], Any], cause: str) -> None:
            if (value := getattr(self, name)) is not None:
                faults = is_wrong(value)
                if name in _BY_OUTCOME and faults.any():
                    faults = faults & used.any(tuple(range(value.ndim, 3)))
                self._refuse(name, faults, cause, value)

        for name in _BY_OUTCOME:
            advice = " (forbid an action with `legal`)" if name == "reward" else ""
            refuse(name, lambda value: ~np.isfinite(value), f"must be finite{advice}")
        for name in (name for name, value in numbered.items() if value is not None):
            cause = f"must be a state from 0 to {states - 1}"
            refuse(name, lambda x: (x < 0) | (x >= states) | (x != np.floor(x)), cause)
        for name in ("probability", "reward_std", "start"):
            refuse(name, lambda value: value < 0, "must not be negative")
        for name in ("legal", "terminated"):
            refuse(name, lambda value: (value != 0) & (value != 1), "must be true or false")

        self._refuse("legal", ~acts.any(1) & ~terminal, "a state needs an action", acts.sum(1))
        sums = self.probability.sum(-1, where=used)
        unfit = (abs(sums - 1) > SUM_TOLERANCE) & acts
        self._refuse("probability", unfit, "each row must sum to 1", sums)
        if terminal.all():
            raise self.error("terminal", "must leave a state to start in")
        if start is not None:
            start = start if start.ndim else np.arange(states) == start
            total = start.sum()
            self._refuse("start", abs(total - 1) > SUM_TOLERANCE, "must sum to 1", total)
            self._refuse("start", (start > 0) & terminal, "must not be terminal", np.arange(states))

    def _refuse(self, name: str, faults: Any, cause: str, values: Any) -> None:
        if np.any(faults):
            where = np.argwhere(faults)[0].tolist()
            place = f" at {where}" if where else ""
            raise self.error(name, f"{cause}; got {values[tuple(where)]:g}{place}")
