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


def creeping(space=None, **methods):
    """A task that starts at a whole 0, and whose second field takes on the first's value."""
    from flax import struct
    from gymnax.environments import environment, spaces

    @struct.dataclass
    class State(environment.EnvState):
        x: float
        last: float
        key: jax.Array

    class Creeping(environment.Environment):
        default_params = environment.EnvParams(max_steps_in_episode=8)
        tick = 1

        def reset_env(self, key, params):
            return 0, State(time=0, x=0, last=0, key=key)

        def step_env(self, key, state, action, params):
            state = state.replace(time=state.time + self.tick, x=state.x + 0.25, last=state.x)
            return state.last, state, state.x, False, {}

        def action_space(self, params):
            return spaces.Discrete(2)

        def observation_space(self, params):
            return space or spaces.Box(0, 2, (1,))

    return type("Creeping", (Creeping,), methods)()


def test_a_whole_start_gains_fractions():
    env = rl.envs.from_gymnax(creeping())
    assert env.observation_space == ((0,), (2,))
    agent = rl.agents.TD(features=rl.features.TileCoding(1, 2))
    steps = rl.Study(env, agent, seeds=1, steps=10, bins=1).run().replay(seed=0)
    assert (4 * steps.reward).values.tolist() == [1, 2, 3, 4, 5, 6, 7, 8, 1, 2]
    assert (4 * steps.next_observation).values.ravel().tolist()[:3] == [0, 1, 2]


def test_what_gymnax_would_run_otherwise_is_refused():
    from gymnax.environments import spaces
    from gymnax.wrappers.purerl import StickyActionWrapper

    for task, message in (
        (creeping(is_truncated=lambda _, state, params: state.x > 1), "its own is_truncated"),
        (creeping(step=lambda *_: None), "its own step"),
        (creeping(tick=2), "time does not count steps"),
        (creeping(spaces.Discrete(3)), "shows fractions"),
        (creeping(spaces.Box(0, 2, (2,))), "declares 2 numbers an observation, but shows 1"),
        (StickyActionWrapper(creeping(), 0.5), "with no wrapper"),
    ):
        with pytest.raises(rl.ConfigError, match=message):
            rl.envs.from_gymnax(task)


@pytest.mark.parametrize(
    ("name", "dimensions"),
    [("GaussianBandit-misc", "0, 3"), ("MemoryChain-bsuite", "2"), ("MetaMaze-misc", "13")],
)
def test_bounds_that_do_not_hold_are_not_used(name, dimensions):
    with pytest.raises(rl.ConfigError, match=rf"low: is required.* \[{dimensions}\]"):
        rl.features.TileCoding().size(rl.envs.from_gymnax(name))


def test_a_bound_follows_the_time_limit():
    env = rl.envs.from_gymnax("BernoulliBandit-misc", normalize_time=False, max_episode_steps=300)
    assert env.observation_space.high[-1] == 300


def test_a_task_is_made_from_traced_parameters():
    def push(force):
        env = rl.envs.from_gymnax("MountainCar-v0", force=force)
        return env.step(KEY, env.reset(KEY)[1], 2)[0][1]

    assert np.diff(jax.vmap(push)(np.array([0.001, 0.002]))) == pytest.approx(0.001, rel=1e-4)
