"""`to_gymnasium`."""

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import jaxrl_tab as rl
from tests.support import chain

pytestmark = pytest.mark.quick_compile


@pytest.mark.parametrize(
    "env",
    [
        rl.envs.MountainCar(),
        rl.envs.CliffWalking(),
        rl.envs.Bandit(),
        rl.envs.RandomMDP(),
        rl.envs.Gambler(),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_passes_gymnasiums_checker(env):
    check_env(rl.envs.to_gymnasium(env), skip_render_check=True)


@pytest.mark.parametrize(("limit", "flags"), [(2, (False, True)), (3, (True, False))])
def test_gymnasium_tells_termination_from_a_cut_off(limit, flags):
    env = rl.envs.to_gymnasium(chain([1.0, 2.0, 3.0], max_episode_steps=limit))
    for _ in range(2):
        assert env.reset() == (0, {})
        steps = [env.step(0)[:4] for _ in range(limit)]
        assert steps[0] == (1, 1.0, False, False)
        assert steps[-1] == (limit, limit, *flags)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_gymnasium_masks_illegal_actions_and_refuses_those_outside_its_space():
    env = rl.envs.to_gymnasium(rl.envs.MaximizationBias(actions=3))
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 1, 0]
    for action, message in (
        (3, "must be in"),
        (-1, "must be in"),
        (0.5, "must be"),
    ):
        with pytest.raises(rl.ConfigError, match=message):
            env.step(action)
    assert env.step(0)[4]["action_mask"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("stake", [0, 1, 50])
def test_an_illegal_action_counts_as_the_nearest_legal_one(stake):
    env = rl.envs.to_gymnasium(rl.envs.Gambler(win_probability=1))
    capital, _ = env.reset(seed=0)
    after, *_, info = env.step(stake)
    assert capital != 50
    assert after - capital == info["action_taken"] == min(max(stake, 1), capital, 100 - capital)


@pytest.mark.parametrize("resets", [(0,), (0, 1, 2, 3)])
def test_a_changing_task_counts_steps_across_episodes(resets):
    arms = [rl.envs.Bandit(means=means, noise=0) for means in ([1.0, 0.0], [0.0, 1.0])]
    env, rewards = rl.envs.to_gymnasium(rl.envs.Switching(arms, at=[2])), []
    for step in range(4):
        if step in resets:
            env.reset()
        rewards.append(env.step(0)[1])
    assert rewards == [1, 1, 0, 0]
