import gymnasium
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.study.replay import ReplayError
from tests.study.support import cliff
from tests.support import random_mdp


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cliff")
    cliff([0.1, 0.5], seeds=20).run(folder)
    return rl.load(folder)


def test_the_listed_steps_obey_the_world_and_lead_to_the_stored_run(result):
    steps, stored = result.replay(alpha=0.5, seed=17), result.data.sel(alpha=0.5, seed=17)
    table = gymnasium.make("CliffWalking-v1").unwrapped.P
    values, state = np.zeros((48, 4)), 36
    names = ("observation", "action", "reward", "next_observation", "terminated")
    for seen, action, reward, following, ended in zip(
        *(steps[n].values for n in names), strict=True
    ):
        assert seen == state
        assert table[state][action] == [(1.0, following, reward, ended)]
        target = reward + (0 if ended else values[following].max())
        values[state, action] += 0.5 * (target - values[state, action])
        state = 36 if ended else following
    np.testing.assert_allclose(values, stored.weights, rtol=1e-5)
    np.testing.assert_allclose(steps.reward.values.reshape(4, -1).mean(1), stored.reward, rtol=1e-6)


def test_a_window_is_that_part_of_the_whole(result):
    part = result.replay(alpha="0.1", seed="3", step=slice(100, 130))
    assert part.identical(result.replay(alpha=0.1, seed=3).sel(step=slice(100, 130)))


def test_a_budget_in_episodes_with_arrays_and_traces(tmp_path):
    agent = rl.agents.SarsaLambda(alpha=0.1)
    rl.Study(random_mdp(), agent, seeds=3, episodes=12).run(tmp_path)
    result = rl.load(tmp_path)
    steps, stored = result.replay(seed=2), result.data.sel(seed=2)
    episodes = steps.to_dataframe().groupby("episode")
    np.testing.assert_allclose(episodes.reward.sum(), stored.episode_return, atol=1e-5)
    np.testing.assert_array_equal(episodes.size(), stored.episode_length)
    assert (steps.terminated | steps.truncated).sum() == 12


def test_a_replay_that_differs_from_the_stored_run_is_an_error():
    result = cliff().run()
    result.data.reward[1, 2] = np.nextafter(result.data.reward[1, 2].values, np.float32(0))
    with pytest.raises(ReplayError, match="reward differs from the stored one"):
        result.replay(seed=1)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ({"seed": 1}, "alpha: choose one of 0.1, 0.5"),
        ({"alpha": 0.2, "seed": 1}, "alpha: 0.2 picks 0 values"),
        ({"alpha": 0.1, "seed": 20}, "seed: 20 picks 0 values"),
        ({"alhpa": 0.1, "seed": 1}, "Did you mean 'alpha'"),
        ({"alpha": 0.1, "seed": 1, "step": slice(301, None)}, "selects none .* 1 to 300"),
    ],
)
def test_a_run_that_is_not_there_is_named(result, run, message):
    with pytest.raises(rl.ConfigError, match=message):
        result.replay(**run)
