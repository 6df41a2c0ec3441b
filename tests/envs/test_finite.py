import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

import jaxrl_tab as rl
from jaxrl_tab.analysis.plots.world_plots import model_of
from jaxrl_tab.envs import FiniteMDP, Grid
from tests.support import KEY, random_mdp

pytestmark = pytest.mark.quick_compile

KEYS = jax.random.split(KEY, 20_000)


def assert_drawn_from(samples, probabilities):
    counts = np.bincount(samples, minlength=len(probabilities))
    assert not counts[probabilities == 0].any()
    fit = scipy.stats.binom(len(samples), probabilities)
    assert np.minimum(fit.cdf(counts), fit.sf(counts - 1)).min() > 1e-5


def test_sampling_follows_the_arrays():
    env = random_mdp(3, states=11, legal=False, reward_std=0.5)
    assert_drawn_from(jax.jit(jax.vmap(env.reset))(KEYS)[0], env.start)
    step = jax.jit(jax.vmap(env.step, (0, None, None)))
    for state, action in ((0, 0), (10, 2), (4, 1)):
        following, _, reward, terminated = map(np.asarray, step(KEYS, state, action))
        assert_drawn_from(following, env.probability[state, action])
        np.testing.assert_array_equal(terminated, env.terminated[state, action, following])
        noise = reward - env.reward[state, action, following]
        assert scipy.stats.kstest(noise, scipy.stats.norm(0, 0.5).cdf).pvalue > 1e-4


def test_a_dense_table_keeps_only_possible_outcomes():
    assert FiniteMDP(np.eye(50)[:, None], 0).model().probability.shape == (50, 1, 1)


GOOD = {"probability": np.full((2, 1, 2), 0.5), "reward": 0}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"next_state": [[[0, -1]], [[0, 1]]]}, r"next_state: .*got -1 at \[0, 0, 1\]"),
        ({"next_state": [[[0, 2]], [[0, 1]]]}, "next_state: must be a state from 0 to 1"),
        ({"probability": [[[0.5, 0.5]], [[0.5, 0.4]]]}, r"probability: .*got 0.9 at \[1, 0\]"),
        ({"probability": [[[1.5, -0.5]], [[0.5, 0.5]]]}, "probability: must not be negative"),
        ({"probability": [[[1]], [[0.5, 0.5]]]}, "probability: its rows differ"),
        ({"probability": np.full((1, 2, 2), 0.5)}, r"probability: must be \[state, action"),
        ({"reward": [[0], [np.nan]]}, "reward: must be finite"),
        ({"reward": np.zeros(3)}, "reward: must have shape"),
        ({"start": 2}, "start: must be a state"),
        ({"start": [0.5, 0.4]}, "start: must sum to 1"),
        ({"terminal": [0], "start": 0}, "start: must not be terminal"),
        ({"terminal": [0, 1]}, "terminal: must leave a state"),
        ({"reward": [[0], [-np.inf]]}, "reward: must be finite .forbid an action with `legal`"),
        ({"legal": [[True], [False]]}, "legal: a state needs an action"),
        ({"gamma": 1.1}, "gamma: .*at most 1"),
    ],
)
def test_a_broken_model_names_the_field(changes, message):
    with pytest.raises(rl.ConfigError, match=f"FiniteMDP.{message}"):
        FiniteMDP(**GOOD | changes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map": "S..\n.G"}, "map: row 2 has 2 cells"),
        ({"map": "S   G"}, "map: row 1 has a space in it; write '.' for the floor"),
        ({"map": "..G"}, "map: needs a start"),
        ({"map": "S.x"}, "map: 'x' in row 1, column 3"),
        ({"map": "S.G", "rewards": {"g": 1}}, "rewards: 'g' is not on the map"),
        ({"map": "S.G", "wind": [1]}, "wind: needs a number for each of the 3"),
    ],
)
def test_a_broken_map_names_the_field(options, message):
    with pytest.raises(rl.ConfigError, match=f"Grid.{message}"):
        Grid(**options)


def test_a_model_can_be_written_with_lists():
    lists = {
        "probability": [0.25, 0.75],
        "next_state": [[[0, 1]], [[1, 2]], [[2, 2]]],
        "reward": [0, -1],
        "terminal": [False, False, True],
        "start": [0, 1],
        "legal": [[True]] * 3,
    }
    build = jax.jit(
        lambda convert: rl.Model.of(**{k: convert(v) for k, v in lists.items()}), static_argnums=0
    )
    jax.tree.map(np.testing.assert_array_equal, build(list), build(np.array))


def test_a_state_is_found_from_the_books_terms():
    assert [rl.envs.World4x3.state(*cell) for cell in [(1, 3), (1, 1), (4, 1)]] == [0, 8, 11]
    assert rl.envs.Blackjack.state(21, 10, usable_ace=True) == 199
    for cell in [(0, 1), (5, 2), (1, 0), (1, 4)]:
        with pytest.raises(rl.ConfigError, match="x from 1 to 4 and y from 1 to 3"):
            rl.envs.World4x3.state(*cell)
    for hand in [(11, 2), (22, 2), (13, 11)]:
        with pytest.raises(rl.ConfigError, match="a total from 12 to 21"):
            rl.envs.Blackjack.state(*hand)


@pytest.mark.parametrize("make", [rl.envs.CatAndMouse, rl.envs.Blackjack, random_mdp])
def test_a_task_traced_in_32_bits_loses_nothing_in_64(make):
    env = make()

    def traced():
        return jax.jit(lambda: env.prepare().step(KEY, env.prepare().reset(KEY)[1], 0)).trace()

    narrow = traced()  # while it lives, JAX remembers how it converted each NumPy array
    with jax.enable_x64(True):
        wide = traced()
        wide.lower()
    assert narrow.jaxpr.consts
    assert not any(table.dtype == np.float32 for table in wide.jaxpr.consts)


def test_walls_slip_rewards_and_cliffs_by_hand():
    model = model_of(Grid(".#G\nS.+\n.C.", slip=0.2, rewards={"+": 5, "C": -9}, cliffs="C"))
    east, south = 1, 2
    np.testing.assert_allclose(model.probability[4, east], [0.8, 0.1, 0.1])
    assert model.next_state[4, east].tolist() == [5, 4, 3]  # ahead, into the wall, off the cliff
    assert model.reward[4, east].tolist() == [5, -1, -9]
    assert model.terminated[5, 0].tolist() == [True, False, False]
    assert model.next_state[6, south, 0] == 6
    assert np.flatnonzero(model.terminal).tolist() == [1, 2, 7]


def test_wind_does_not_blow_through_a_wall():
    model = model_of(Grid("..\n.#\n..\nS.", wind=[3, 0]))
    assert model.next_state[6, :, 0].tolist() == [0, 5, 2, 0]


def test_each_run_draws_its_own_arms():
    bandit = rl.envs.Bandit(center=4)
    means = jax.jit(jax.vmap(lambda key: bandit.draw(key).means))(KEYS)
    assert means.max(1).mean() == pytest.approx(4 + 1.538753, abs=0.015)
    with pytest.raises(rl.ConfigError, match="means: differ from run to run"):
        bandit.model()


def test_arms_have_their_own_mean_and_spread():
    doors = rl.envs.TwoDoors()
    pull = jax.jit(jax.vmap(doors.step, (0, None, None)))
    for action, moments in enumerate([(3, 3), (2, 1)]):
        rewards = pull(KEYS, doors.reset(KEY)[1], jnp.int32(action))[2]
        np.testing.assert_allclose([rewards.mean(), rewards.std()], moments, rtol=0.03)


@pytest.mark.parametrize(("junk", "sparse"), [(np.nan, False), (-np.inf, True), (-1, True)])
def test_entries_that_no_step_uses_are_ignored(junk, sparse):
    def build(unused):
        probability = np.array([[[unused] * 2] * 2, [[1, 0], [unused] * 2]])
        following = np.array([[[unused] * 2] * 2, [[0, unused], [unused] * 2]])
        reward, legal = following + 2, [[1, 1], [1, 0]]
        return FiniteMDP(
            probability, reward, following if sparse else None, terminal=[0], legal=legal
        )

    model, clean = model_of(build(junk)), model_of(build(0))
    assert model.start_states.tolist() == [1]
    assert np.isfinite(model.reward).all()
    assert model.reward[1, 0, 0] == 2
    np.testing.assert_array_equal(model.probability, clean.probability)
    np.testing.assert_array_equal(model.next_state, clean.next_state)


@pytest.mark.parametrize(
    ("state", "action", "message"),
    [
        (0, 6, "action: .*at most 3; got 6"),
        (0, -1, "action"),
        (0, 1.5, "action: must be a whole number"),
        (jnp.int32(48), 0, "state: .*at most 47; got 48"),
    ],
)
def test_a_plain_step_out_of_range_is_refused(state, action, message):
    with pytest.raises(rl.ConfigError, match=f"CliffWalking: {message}"):
        rl.envs.CliffWalking().step(KEY, state, action)


@pytest.mark.parametrize(
    "name",
    ["Bandit", "DriftingBandit", "CatAndMouse", "ContinuousMaze", "MountainCar", "OctopusArm"],
)
def test_other_tasks_refuse_a_plain_action_out_of_range(name):
    env = getattr(rl.envs, name)()
    with pytest.raises(rl.ConfigError, match=f"{name}: action: .*got {env.num_actions}"):
        env.step(KEY, None, env.num_actions)


def test_a_model_follows_changes_to_what_its_code_reads():
    settings = {"states": 2, "pay": 1.0}

    class Paying(rl.envs.FiniteEnvironment):
        def model(self):
            reward = np.full((settings["states"], 1, 1), settings["pay"])
            return rl.Model.of(probability=1.0, next_state=0, reward=reward)

    env = Paying(gamma=0.5)
    for pay in (1.0, 5.0):
        settings["pay"] = pay
        assert env.step(KEY, 0, 0)[2] == pay
        assert rl.planning.value_iteration(env).values[0] == pytest.approx(2 * pay)
    assert env.observation_space.size == 2
    settings["states"] = 3
    assert env.observation_space.size == 3


def test_a_subclass_that_takes_its_own_steps_may_call_the_usual_one():
    class Doubled(rl.envs.CliffWalking):
        def prepare(self):
            return self

        def step(self, key, state, action):
            observation, state, reward, terminated = super().step(key, state, action)
            return observation, state, 2 * reward, terminated

    start, _ = Doubled().reset(KEY)
    rewards = [float(Doubled().step(KEY, start, action)[2]) for action in range(4)]
    assert sorted(rewards) == [-200, -2, -2, -2]
