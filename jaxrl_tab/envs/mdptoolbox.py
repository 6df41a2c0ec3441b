"""Tasks in the arrays of pymdptoolbox."""

from typing import Any

import numpy as np

from jaxrl_tab.core.component import naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.envs.mdp import FiniteMDP, is_sparse
from jaxrl_tab.envs.outcomes import padded


def from_mdptoolbox(
    P: Any,
    R: Any,
    gamma: float = 0.9,
    *,
    start: Any = None,
    terminal: Any = None,
    max_episode_steps: int | None = None,
) -> FiniteMDP:
    """Read a task from the arrays that pymdptoolbox takes, where the action comes first.

    Only the outcomes that can happen are kept, so sparse matrices are never made dense.
    pymdptoolbox itself is not needed.

    Args:
        P: The probabilities, as `[action, state, next state]`: one array, or a list, tuple or
            object array with a dense or sparse matrix for each action.
        R: The rewards: an array of shape `[state]`, `[state, action]` or
            `[action, state, next state]`, or a list, tuple or object array with a `[state]` vector
            or a `[state, next state]` matrix for each action. Any of them may be sparse.
        gamma: The discount.
        start: The first state, or its distribution. By default it is the first that is not
            terminal.
        terminal: The states that end an episode on entry. By default the task never ends.
        max_episode_steps: The steps after which an episode is cut off, or `None` for no limit.

    Returns:
        A `FiniteMDP` with the same numbers for its states and actions.

    Raises:
        ConfigError: If the arrays are not a task's, or if `R` could be read in two ways.

    Examples:
        A forest grows through three ages unless it burns, and can be left or cut.

        >>> import numpy as np
        >>> import jaxrl_tab as rl
        >>> wait = [[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]]
        >>> cut = [[1, 0, 0], [1, 0, 0], [1, 0, 0]]
        >>> forest = rl.envs.from_mdptoolbox([wait, cut], np.array([[0, 0], [0, 1], [4, 2]]))
        >>> forest.next_state[1, 0], forest.probability[1, 0]
        (array([0, 2], dtype=int32), array([0.1, 0.9]))
    """
    with naming("from_mdptoolbox"):
        with naming("P"):
            counts, following, probability = _outcomes(P)
        with naming("R"):
            reward = _rewards(R, counts, following)
        tables = padded(
            counts,
            lambda state, action: f"action {action} in state {state}",
            probability=probability,
            next_state=following,
            reward=reward,
        )
        limit = max_episode_steps
        return FiniteMDP(
            **tables, start=start, terminal=terminal, gamma=gamma, max_episode_steps=limit
        )


def _outcomes(P: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How many each `[state, action]` has, and in that order their next states and chances."""
    from scipy import sparse  # slow to import

    if not _is_list(P) and np.ndim(P) != 3:
        got = f"shape {np.shape(P)}" if np.ndim(P) else f"{P!r:.60}"
        raise ConfigError(f"must be [action, state, next state]; got {got}")
    matrices = [_numbers(P[action]) for action in range(len(P) if _is_list(P) else P.shape[0])]
    shapes = list(dict.fromkeys(matrix.shape for matrix in matrices))
    if len(shapes) != 1 or len(shapes[0]) != 2 or not 0 < shapes[0][0] == shapes[0][1]:
        got = f"{len(matrices)} of shape {' and '.join(map(str, shapes[:3]))}" if shapes else "none"
        raise ConfigError(
            f"needs a square [state, next state] matrix for each action; got {got}. "
            "FiniteMDP takes [state, action, next state]"
        )
    states, actions = shapes[0][0], len(matrices)
    by_action = sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
    rows = by_action[np.arange(actions * states).reshape(actions, states).T.ravel()]
    rows.sum_duplicates()
    rows.eliminate_zeros()
    counts = np.diff(rows.indptr).reshape(states, actions)
    if not counts.all():
        state, action = np.argwhere(counts == 0)[0]
        raise ConfigError(f"the row of action {action} in state {state} must sum to 1; got 0")
    return counts, rows.indices.astype(np.int32), rows.data


def _rewards(R: Any, counts: np.ndarray, following: np.ndarray) -> np.ndarray:
    """The reward of each outcome."""
    states, actions = counts.shape
    state, action = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), actions)
    if _is_by_action(R, states, actions):
        reward = np.empty(len(following))
        for each in range(actions):
            given, own = _numbers(R[each]), action == each
            if given.shape == (states, states):
                reward[own] = _entries(given, state[own], following[own])
            elif given.shape in ((states,), (states, 1), (1, states)):
                reward[own] = _entries(given.reshape(states), state[own])
            else:
                shapes = f"({states},) or {states, states}"
                raise ConfigError(f"action {each} needs shape {shapes}; got {given.shape}")
        return reward
    given = _numbers(R)
    if given.shape not in ((states,), (states, actions)):
        raise ConfigError(
            f"must be [state], [state, action] or [action, state, next state], with {states} "
            f"states and {actions} actions; got shape {given.shape}"
        )
    return _entries(given, *(state, action)[: given.ndim])


def _is_by_action(R: Any, states: int, actions: int) -> bool:
    """Whether `R` begins with the action, as a list of rows does in pymdptoolbox."""
    if not _is_list(R):
        return np.ndim(R) == 3 and R.shape[0] == actions
    if len(R) != actions or (axes := _numbers(R[0]).ndim) == 0:
        return False
    is_square = axes == 1 and states == actions and not any(map(is_sparse, R))
    if is_square and isinstance(R, list | tuple):
        table = _numbers(R)
        if table.shape == (states, actions) and not np.array_equal(table, table.T, equal_nan=True):
            raise ConfigError(
                "with as many states as actions, a list of rows could be [state, action] or "
                "[action, state]; give a NumPy array, which is always [state, action]"
            )
    return True


def _is_list(value: Any) -> bool:
    is_of_objects = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    return is_of_objects or isinstance(value, list | tuple)


def _numbers(value: Any) -> Any:
    """`value` as floats, and still sparse if it was."""
    try:
        array = value if is_sparse(value) else np.asarray(value)
    except ValueError:
        raise ConfigError("its rows differ in length") from None
    if array.dtype == object and all(isinstance(one, int | float) for one in array.flat):
        return array.astype(float)
    if array.dtype.kind not in "biuf":
        raise ConfigError(f"must hold real numbers; got {value!r:.60}")
    if is_sparse(array):
        from scipy import sparse

        return sparse.coo_array(array, dtype=float)
    return array.astype(float, copy=False)


def _entries(array: Any, *index: np.ndarray) -> np.ndarray:
    """`array[index]`, which for a sparse one needs rows that can be looked up."""
    if not is_sparse(array):
        return array[index]
    if array.ndim == 1:
        array, index = array.reshape(-1, 1), (*index, np.zeros_like(index[0]))
    return array.tocsr()[index]
