"""Tasks as people already have them: pymdptoolbox's arrays, a P dictionary, and lists of cells."""

import tracemalloc

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import jaxrl_tab as rl
from jaxrl_tab.envs import FiniteMDP, Grid, from_cells, from_mdptoolbox, from_table, table_labels

P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
R = np.array([[0, 0], [0, 1], [4, 2]])
BY_MOVE = np.arange(18.0).reshape(2, 3, 3) - 1


def optimal_values(env):
    """Value iteration in NumPy on a `FiniteMDP`'s own arrays."""
    values = np.zeros(len(env.probability))
    goes_on = 1 if env.terminated is None else ~env.terminated
    for _ in range(2000):
        q = (env.probability * (env.reward + env.gamma * goes_on * values[env.next_state])).sum(-1)
        values = np.where(True if env.legal is None else env.legal, q, -np.inf).max(1)
    return values


def objects(parts):
    array = np.empty(len(parts), object)
    for position, part in enumerate(parts):
        array[position] = part
    return array


def each(kind, parts):
    return [*map(kind, parts)]


@pytest.mark.parametrize(
    "given",
    [
        P,
        P.tolist(),
        each(sparse.csr_matrix, P),
        tuple(each(sparse.lil_array, P)),
        objects(each(sparse.csc_matrix, P)),
        [P[0], sparse.coo_matrix(P[1].astype(int))],
        sparse.coo_array(P),
    ],
)
def test_the_forest_has_pymdptoolboxs_values(given):
    assert_allclose(optimal_values(from_mdptoolbox(given, R)), [26.244, 29.484, 33.484])


@pytest.mark.parametrize(
    ("given", "by_move"),
    [
        *((form, R.T[..., None]) for form in (R.tolist(), R.T.tolist(), sparse.csr_matrix(R))),
        *((form, R.T[..., None]) for form in (objects(R.T), list(R.T[..., None]))),
        (each(sparse.csr_matrix, R.T), R.T[..., None]),
        *((form, R[:, :1]) for form in (R[:, 0], [0, 0, 4], sparse.coo_array(R[:, 0]))),
        *((form, BY_MOVE) for form in (BY_MOVE, BY_MOVE.tolist(), sparse.coo_array(BY_MOVE))),
        (objects(each(sparse.csr_matrix, BY_MOVE)), BY_MOVE),
        (np.where(P > 0, BY_MOVE, np.nan), BY_MOVE),
    ],
)
def test_each_form_of_reward(given, by_move):
    env = from_mdptoolbox(P, given)
    assert_allclose((env.probability * env.reward).sum(-1), (P * by_move).sum(-1).T)


def test_axes_of_equal_length_are_never_guessed():
    square, reward = [[[0.5, 0.5], [0.8, 0.2]], [[0, 1], [0.1, 0.9]]], [[5, 10], [-1, 2]]
    values = optimal_values(from_mdptoolbox(square, np.array(reward)))
    assert_allclose(values, [42.44186, 36.04651], atol=1e-5)  # pymdptoolbox's `small` example
    with pytest.raises(rl.ConfigError, match=r"R: .* could be \[state, action\] or \[action, st"):
        from_mdptoolbox(square, reward)


def test_sparse_matrices_stay_sparse():
    states = 20_000
    ring = sparse.eye_array(states, k=1) + sparse.eye_array(states, k=1 - states)
    tracemalloc.start()
    env = from_mdptoolbox([ring, ring.T], [2 * ring, 3 * ring.T])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * states
    assert (env.next_state[0].tolist(), env.reward[0].tolist()) == ([[1], [states - 1]], [[2], [3]])

    anywhere = sparse.vstack([np.full((1, states), 1 / states), ring.tocsr()[1:]])
    with pytest.raises(rl.ConfigError, match="action 1 in state 0 has 20,000 outcomes"):
        from_mdptoolbox([ring, anywhere], np.zeros(states))


@pytest.mark.parametrize(
    ("probability", "reward", "message"),
    [
        (P.swapaxes(0, 1), R, r"P: needs a square .* got 3 of shape \(2, 3\). FiniteMDP takes"),
        (sparse.csr_array(P[0]), R, r"P: must be \[action, state, next state\]; got shape"),
        ([P[0], np.eye(2)], R, r"P: .* shape \(3, 3\) and \(2, 2\)"),
        ([P[0], 0 * P[1]], R, "P: the row of action 1 in state 0 must sum to 1; got 0"),
        ([P[0], 0.9 * P[1]], R, "action 1 in state 0: the probabilities must sum to 1; got 0.9"),
        ([P[0], 2 * P[1] - P[0]], R, "action 1 in state 0: a probability must be at least 0"),
        (P, R.T, r"R: must be .* 3 states and 2 actions; got shape \(2, 3\)"),
        (P, [np.eye(2)] * 2, "R: action 0 needs shape"),
        (P, [0, np.nan, 0], "action 0 in state 1: the reward must be finite"),
        (P, "R", "R: must hold real numbers"),
    ],
)
def test_broken_arrays_are_refused(probability, reward, message):
    with pytest.raises(rl.ConfigError, match=f"from_mdptoolbox: {message}"):
        from_mdptoolbox(probability, reward)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"probability": P}, "probability: .* from_mdptoolbox takes"),
        ({"probability": each(sparse.csr_array, P)}, "probability: cannot be sparse"),
        ({"reward": R.T}, "reward: must have shape"),
        ({"terminal": [[0], [1], [0]]}, "terminal: a mask must hold true and false"),
        ({"terminal": [0, 1, 0, 0]}, "terminal: a mask must hold true and false"),
        ({"terminal": [(0, 2), (2, 2)]}, "terminal: must be a list of states"),
    ],
)
def test_finite_mdp_refuses_arrays_that_were_meant_otherwise(changes, message):
    with pytest.raises(rl.ConfigError, match=f"FiniteMDP.{message}"):
        FiniteMDP(**{"probability": P.swapaxes(0, 1), "reward": R} | changes)


@pytest.mark.parametrize(
    ("name", "value", "terminal"),
    [("FrozenLake-v1", 0.823529, [5, 7, 11, 12, 15]), ("CliffWalking-v1", -13, [])],
)
def test_gymnasiums_dictionaries(name, value, terminal):
    theirs = gymnasium.make(name).unwrapped
    env = from_table(dict(reversed(theirs.P.items())), start=theirs.initial_state_distrib)
    assert optimal_values(env) @ env.start == pytest.approx(value, abs=1e-6)
    assert (np.flatnonzero(env.terminal).tolist(), env.legal) == (terminal, None)


def test_states_and_actions_may_have_any_names():
    table = {
        "end": {},
        (0, 1): {"go": [(0.5, "end", 4, True), (0.5, (0, 0), 0, False)]},
        (0, 0): {"wait": [(1, (0, 0), -1, False)], "go": [(1, (0, 1), -1, False)]},
    }
    assert table_labels(table) == (["end", (0, 1), (0, 0)], ["go", "wait"])
    env = from_table(table, start=(0, 0))
    assert_allclose(optimal_values(env), [0, 3, 2])
    assert (env.start, env.legal[1:].tolist()) == (2, [[True, False], [True, True]])
    assert_array_equal(from_table(table, start={(0, 0): 0.75, (0, 1): 0.25}).start, [0, 0.25, 0.75])
    assert_array_equal(from_table(table, terminal=[(0, 1)]).terminal, [True, True, False])


@pytest.mark.parametrize(
    ("outcomes", "options", "message"),
    [
        ([(1, -1, 0, False)], {}, r"P\['a'\]\[7\]: leads to -1, which is not a state"),
        ([(0.9, "a", 0, False)], {}, r"P\['a'\]\[7\]: the probabilities must sum to 1; got 0.9"),
        ([(1, "a", np.nan, False)], {}, r"P\['a'\]\[7\]: the reward must be finite"),
        ([(1, "a", 0)], {}, r"P\['a'\]\[7\]: must be a list of \(probability, next"),
        ((1, "a", 0, False), {}, r"P\['a'\]\[7\]: must be a list of"),
        ([(1, "a", 0, "False")], {}, r"P\['a'\]\[7\]: must be a list of"),
        ([], {}, "P: has no outcomes"),
        ([(1, "a", 0, False)], {"start": 0}, "start: 0 is not a state of P"),
        ([(1, "a", 0, False)], {"terminal": "a"}, "terminal: must be a list of states"),
    ],
)
def test_a_broken_dictionary_is_refused(outcomes, options, message):
    with pytest.raises(rl.ConfigError, match=f"from_table: {message}"):
        from_table({"a": {7: outcomes}}, **options)


def test_cells_make_the_map():
    cliffs = [(3, column) for column in range(1, 11)]
    pay = dict.fromkeys(cliffs, -100)
    ours = from_cells((4, 12), starts=(3, 0), goals=(3, 11), cliffs=cliffs, rewards=pay)
    assert repr(ours) == repr(rl.envs.CliffWalking().grid())

    pay = [(0, 3, 1), (1, 3, -1), (0, 0, -1)]
    cells = {"starts": {(2, 0)}, "goals": [(0, 3), (1, 3), (2, 3)], "walls": np.array([[1, 1]])}
    grid = from_cells([3, 4], **cells, rewards=pay, slip=0.2)
    assert (grid.map, grid.exits, grid.slip) == ("D..A\n.#.B\nS..G", "ABG", 0.2)
    assert grid.rewards == {"A": 1, "B": -1, "D": -1}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"size": 3}, r"size: must be \(rows, columns\)"),
        ({"goals": [(2, 1)]}, r"goals: \(2, 1\) is off the grid, .* is \(1, 2\)"),
        ({"walls": [(-1, 0)]}, r"walls: \(-1, 0\) is off the grid"),
        ({"walls": np.eye(2, dtype=bool)}, "walls: must be a whole number"),
        ({"walls": np.zeros((2, 3))}, r"walls: a cell must be \(row, column\)"),
        ({"goals": (0, 0)}, r"goals: \(0, 0\) is also in starts"),
        ({"starts": []}, "starts: needs a cell"),
        ({"walls": (1, 1), "rewards": {(1, 1): 1}}, r"rewards: \(1, 1\) is a wall"),
        ({"rewards": np.zeros((2, 3))}, "rewards: must be {"),
        ({"rewards": [(0, 1, 1), (0, 1, 2)]}, r"rewards: \(0, 1\) is listed twice"),
        ({"starts": [(0, 0), (0, 1)], "rewards": {(0, 0): 1}}, "rewards: .* all starts must pay"),
    ],
)
def test_wrong_cells_are_refused(changes, message):
    with pytest.raises(rl.ConfigError, match=f"from_cells: {message}"):
        from_cells(**{"size": (2, 3), "starts": (0, 0)} | changes)


def test_a_map_may_list_its_symbols():
    for rows in ([["S", "#"], [1, "G"]], np.array(["S#", "1G"], "c"), ["S#", ("1", "G")]):
        assert Grid(rows, rewards={1: 5}).map == "S#\n1G"
    for rows, message in (
        ([["S", "."], ["G"]], "row 2 has 1 cells"),
        ([["S", " "], [".", "G"]], "row 1 has ' ' in it"),
        ([["S", -1]], "row 1 has -1 in it"),
    ):
        with pytest.raises(rl.ConfigError, match=f"Grid.map: {message}"):
            Grid(rows)


@pytest.fixture
def load(tmp_path):
    np.savez(tmp_path / "forest.npz", P=P, R=R)
    np.save(tmp_path / "objects.npy", objects(P))
    for action, matrix in enumerate(P):
        sparse.save_npz(tmp_path / f"{action}.npz", sparse.csr_array(matrix))

    def environment(entries):
        text = f'steps = 9\nagent = "QLearning"\n[env]\n{entries}'
        (tmp_path / "study.toml").write_text(text, encoding="utf-8")
        return rl.load_study(tmp_path / "study.toml").env

    return environment


FOREST = 'name = "from_mdptoolbox"\nR = { file = "forest.npz", array = "R" }\nP = '


def test_each_works_from_a_study_file(load):
    for entry in ('{ file = "forest.npz", array = "P" }', '[{file = "0.npz"}, {file = "1.npz"}]'):
        assert_allclose(optimal_values(load(FOREST + entry)), [26.244, 29.484, 33.484])
    assert load('name = "from_table"\nP = [[[[1, 0, 3, true]]]]').reward.item() == 3
    cells = 'name = "from_cells"\nsize = [1, 3]\nstarts = [0, 0]\nrewards = [[0, 2, 5]]'
    assert load(cells).map == "S.A"
    assert load('name = "Grid"\nmap = [["S", "G"]]').map == "SG"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('{ file = "lost.npz" }', "lost.npz: no such file"),
        ('{ file = "forest.npz" }', "to choose among P, R"),
        ('{ file = "forest.npz", array = "Q" }', "unknown array 'Q'"),
        ('{ file = "forest.npz", key = "P" }', "unknown key 'key'"),
        ('{ file = "objects.npy" }', "Python objects are not loaded"),
    ],
)
def test_a_study_file_names_a_faulty_array(load, entry, message):
    with pytest.raises(rl.ConfigError, match=f"env: P: .*{message}"):
        load(FOREST + entry)
