"""What sweeps do slowly on long paths, done by SciPy from inside a compiled solver.

`moves` and `next_state` are `[outcome, action, state]`.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

NEVER = 2**31 - 1

_MOST_FILL = 2**26  # entries that the factors of a matrix may come to


def distances(moves: Array, next_state: Array, first: Array, backwards: bool) -> Array:
    """The fewest moves from the states of the mask `first`, or `backwards` to them, or `NEVER`."""

    def search(moves: Any, next_state: Any, first: Any) -> np.ndarray:
        from scipy.sparse.csgraph import dijkstra

        graph, sources = _matrix(moves, next_state, backwards), np.flatnonzero(first)
        found = dijkstra(graph, indices=sources, unweighted=True, min_only=True)
        return found.clip(max=NEVER).astype(np.int32)

    return _call(search, jnp.zeros(first.shape, jnp.int32), moves > 0, next_state, first)


def looping(moves: Array, next_state: Array, allowed: Array) -> Array:
    """The `allowed` actions that are left once none may lead to a state that has none."""

    def prune(moves: Any, next_state: Any, allowed: Any) -> np.ndarray:
        states, kept, options = allowed.shape[1], allowed.flatten(), allowed.sum(0)
        entering = _matrix(moves.reshape(len(moves), -1), next_state, True)
        # Python reads single entries of a memoryview much faster than of an array.
        starts, pairs, is_kept, left = (
            entering.indptr.data,
            entering.indices.data,
            kept.data,
            options.data,
        )
        stranded = np.flatnonzero((options == 0) & (np.diff(entering.indptr)[:states] > 0)).tolist()
        while stranded:
            state = stranded.pop()
            for pair in pairs[starts[state] : starts[state + 1]]:
                if is_kept[pair]:
                    is_kept[pair], left[pair % states] = False, left[pair % states] - 1
                    if not left[pair % states]:
                        stranded.append(pair % states)
        return kept.reshape(allowed.shape)

    return _call(prune, allowed, moves > 0, next_state, allowed)


def eliminate(moves: Array, next_state: Array, constant: Array, transposed: bool = False) -> Array:
    """The x with x = `constant` + Px, by sparse LU; 0 if the factors are too large, or singular."""

    def solve(moves: Any, next_state: Any, constant: Any) -> np.ndarray:
        from scipy.sparse import eye_array
        from scipy.sparse.linalg import splu

        chain = _matrix(moves.view(np.float64), next_state, transposed)
        system = (eye_array(chain.shape[0]) - chain).tocsc()
        if chain.shape[0] ** 2 > _MOST_FILL and _envelope(system) > _MOST_FILL:
            return np.zeros_like(constant)
        try:  # I − P needs no pivoting, and without it small entries stay accurate
            factors = splu(system, diag_pivot_thresh=0)
        except RuntimeError:
            return np.zeros_like(constant)
        target = constant.view(np.float64).copy()
        rough = factors.solve(target)
        # One correction brings each entry's residual down to its own rounding.
        return (rough + factors.solve(target - system @ rough)).view(np.uint32)

    # A callback may run on a thread where 64-bit types are off, so they travel as 32-bit halves.
    halves = constant.view(np.uint32)
    return _call(solve, halves, moves.view(np.uint32), next_state, halves).view(np.float64)


def _call(function: Any, like: Array, *arrays: Array) -> Array:
    shape = jax.ShapeDtypeStruct(like.shape, like.dtype)
    return jax.pure_callback(lambda *given: function(*map(np.asarray, given)), shape, *arrays)


def _matrix(moves: np.ndarray, next_state: np.ndarray, transposed: bool) -> Any:
    """From the last axis of `moves` to the next state."""
    from scipy.sparse import csr_array

    possible, size = np.flatnonzero(moves), moves.shape[-1]
    ends = (possible % size).astype(np.int32), next_state.ravel()[possible]
    return csr_array((moves.ravel()[possible], ends[::-1] if transposed else ends), (size, size))


def _envelope(system: Any) -> int:
    """How many entries lie between each row's first and the diagonal, in a narrow ordering."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    linked = (abs(system) + abs(system.T)).tocoo()
    place = np.argsort(reverse_cuthill_mckee(linked.tocsr(), symmetric_mode=True))
    widths = np.zeros(len(place), np.int64)
    np.maximum.at(widths, linked.row, place[linked.row] - place[linked.col])
    return int(widths.sum())
