"""`from_gymnax`. Every environment collects this file, so only its tests may import gymnax."""

import jax
import numpy as np
import pytest

import jaxrl_tab as rl
from tests.support import KEY

pytestmark = [pytest.mark.gymnax, pytest.mark.quick_compile]


def test_steps_as_gymnax_does_with_a_changed_parameter():
    import gymnax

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


@pytest.mark.parametrize("name", ["Acrobot-v1", "FourRooms-misc", "GaussianBandit-misc"])
def test_the_step_at_the_time_limit_is_no_termination(name):
    env = rl.envs.from_gymnax(name, max_episode_steps=1)
    assert not jax.jit(env.step)(KEY, env.reset(KEY)[1], 0)[3]
