"""`from_gymnax` and `to_gymnasium`."""

import gymnasium
import gymnax
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import jaxrl_tab as rl
from tests.support import KEY, chain

pytestmark = pytest.mark.quick_compile


@pytest.mark.parametrize(
    "env", [rl.envs.MountainCar(), rl.envs.CliffWalking(), rl.envs.Bandit(), rl.envs.RandomMDP()]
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


def test_gymnasium_masks_and_refuses_illegal_actions():
    env = rl.envs.to_gymnasium(rl.envs.MaximizationBias(actions=3))
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 1, 0]
    for action, message in (
        (2, "illegal"),
        (3, "must be in"),
        (-1, "must be in"),
        (0.5, "must be"),
    ):
        with pytest.raises(rl.ConfigError, match=message):
            env.step(action)
    assert env.step(0)[4]["action_mask"].tolist() == [1, 1, 1]


def test_steps_as_gymnax_does_with_a_changed_parameter():
    ours, (theirs, params) = (
        rl.envs.from_gymnax("CartPole-v1", length=1),
        gymnax.make("CartPole-v1"),
    )
    (_, state), params, ended = ours.reset(KEY), params.replace(length=1.0), False
    step, their_step = jax.jit(ours.step), jax.jit(theirs.step_env)
    while not ended:
        expected = their_step(KEY, state, 1, params)
        observation, state, reward, ended = step(KEY, state, 1)
        np.testing.assert_allclose(observation, expected[0], rtol=1e-5, atol=1e-7)
        assert (reward, ended) == expected[2:4]
    assert abs(observation[2]) > 0.2  # the fallen pole, not the next episode's start
    assert ours.observation_space.high[1] == np.inf


def test_gymnaxs_time_limit_is_a_cut_off_and_can_be_raised():
    assert rl.envs.from_gymnax("MountainCar-v0").max_episode_steps == 200
    env = rl.envs.from_gymnax("MountainCar-v0", max_episode_steps=rl.sweep([200, 300]))
    agent = rl.agents.TD(features=rl.features.TileCoding(1, 2))
    data = rl.Study(env, agent, seeds=2, steps=600, bins=1).run().data.squeeze("step")
    assert data.episodes.values.tolist() == [[3, 3], [2, 2]]
    assert data.terminations.sum() == 0


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Cartpole", {}, "Did you mean 'CartPole-v1'"),
        ("Pendulum-v1", {}, "continuous actions"),
        ("CartPole-v1", {"gravty": 1}, "Did you mean 'gravity'"),
        ("CartPole-v1", {"gravity": "low"}, "gravity: must be a number"),
        (3, {}, "needs an id or a gymnax environment"),
    ],
)
def test_gymnax_refusals(name, options, message):
    with pytest.raises(rl.ConfigError, match=message):
        rl.envs.from_gymnax(name, **options)
