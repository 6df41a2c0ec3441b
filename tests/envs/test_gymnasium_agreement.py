import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv

import jaxrl_tab as rl
from jaxrl_tab.analysis.plots.world_plots import model_of
from tests.support import KEY

pytestmark = pytest.mark.quick_compile


def test_mountain_car_step_for_step():
    theirs, ours = gymnasium.make("MountainCar-v0").unwrapped, rl.envs.MountainCar()
    rng, walls = np.random.default_rng(0), 0
    with jax.enable_x64(True):
        step = jax.jit(ours.step)
        for start in (-0.5, -0.41, -0.59):
            state, ended = np.array([start, 0.0]), False
            theirs.state = state
            while not ended:
                action = 2 * int(state[1] >= 0) if rng.random() < 0.9 else int(rng.integers(3))
                _, state, reward, terminated = jax.device_get(step(KEY, state, action))
                _, their_reward, ended, _, _ = theirs.step(action)
                assert (reward, terminated) == (their_reward, ended)
                expected = np.minimum(theirs.state, [0.5, 1])  # theirs rolls on past the goal
                np.testing.assert_allclose(state, expected, atol=1e-6)
                walls += state[0] == -1.2
    assert walls


@pytest.mark.parametrize(
    ("name", "options"),
    [("FrozenLake-v1", {}), ("Taxi-v4", {"is_rainy": True}), ("CliffWalking-v1", {})],
)
def test_tables_are_reproduced(name, options):
    theirs = gymnasium.make(name, **options)
    ours = rl.envs.from_gymnasium(name, **options)
    model = model_of(ours)
    assert ours.max_episode_steps == theirs.spec.max_episode_steps
    np.testing.assert_allclose(model.start, theirs.unwrapped.initial_state_distrib, atol=1e-7)
    for state in np.flatnonzero(~model.terminal):
        for action, outcomes in theirs.unwrapped.P[state].items():
            listed = np.array(outcomes, float).T
            np.testing.assert_allclose(
                model.probability[state, action, : len(outcomes)], listed[0], atol=1e-6
            )
            assert (model.next_state[state, action, : len(outcomes)] == listed[1]).all()
            assert (model.reward[state, action, : len(outcomes)] == listed[2]).all()


def test_our_cliff_is_theirs():
    ours, theirs = map(
        model_of, (rl.envs.CliffWalking(), rl.envs.from_gymnasium("CliffWalking-v1"))
    )
    for name in ("next_state", "reward", "terminated"):
        np.testing.assert_array_equal(getattr(ours, name)[:37], getattr(theirs, name)[:37])


class Cheating(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - 0.01, *rest


class Impatient(FrozenLakeEnv):
    patience = 1000

    def reset(self, **options):
        self.time = 0
        return super().reset(**options)

    def step(self, action):
        self.time += 1
        return *super().step(action)[:3], self.time >= self.patience, {}


class Fenced(FrozenLakeEnv):
    def step(self, action):
        return *super().step(action)[:3], self.s == 62, {}


class Gripping(FrozenLakeEnv):
    def step(self, action):
        _, self.s, reward, terminated = self.P[self.s][action][:2][-1]
        return self.s, reward, terminated, False, {}


class TimeLimit(gymnasium.wrappers.TimeLimit):
    def step(self, action):
        return super().step(3 - action)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "Blackjack-v1", "has no P"),
        (lambda: "Frozenlake-v9", "cannot make"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle_passenger"),
        (lambda: gymnasium.wrappers.ClipReward(gymnasium.make("Taxi-v4"), 0, 1), "ClipReward"),
        (Cheating, "P does not describe action"),
        (Impatient, "cut-off at step 1000.* give max_episode_steps=1000"),
        (lambda: Fenced(map_name="8x8", is_slippery=False), "cut-off .* in state 62"),
        (Gripping, "P does not describe the chances"),
        (lambda: TimeLimit(FrozenLakeEnv(), 5), r"the wrapper .*agreement\.TimeLimit"),
    ],
)
def test_what_the_table_does_not_describe_is_refused(make, message):
    with pytest.raises(rl.ConfigError, match=message):
        rl.envs.from_gymnasium(make())


def test_a_tasks_own_time_limit_is_accepted_once_given():
    assert rl.envs.from_gymnasium(Impatient(), max_episode_steps=1000).max_episode_steps == 1000
