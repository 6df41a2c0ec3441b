"""The arm against trajectories from RL-Library's program, and against a NumPy version."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.path import Path

import jaxrl_tab as rl
from scripts.benchmarks import gp_numpy
from tests.support import KEY

pytestmark = pytest.mark.quick_compile

ARM = rl.envs.OctopusArm()
# For each held action: the upper tip's x and y and the base's angle, after 1 step and after 20.
REFERENCE = {
    None: [8.985124, 0.343156, 1.570796, 8.941887, 0.284054, 1.570796],
    0: [8.985133, 0.343159, 2.172261, 8.098581, 0.236395, -2.501589],
    2: [8.980089, 0.342694, 1.207578, 7.293493, 0.465466, 0.057646],
    3: [8.998289, 0.344786, 1.570796, 10.304946, 0.284323, 1.570796],
    5: [8.751216, 0.366110, 1.568837, 6.647697, 1.341930, 1.642308],
    6: [9.233632, 0.270805, 1.570796, 9.990950, 0.205061, 1.570796],
    7: [9.001773, 0.323549, 1.572756, 7.323399, -1.513678, 1.499284],
}
HELD = np.arange(8)[:, None].repeat(20, 1)


def rollout(env, actions):
    def step(state, action):
        observation, state, reward, terminated = env.step(KEY, state, action)
        return state, (observation, reward, terminated)

    return jax.lax.scan(step, env.reset(KEY)[1], actions)[1]


rollouts = jax.jit(jax.vmap(rollout, (None, 0)))


@functools.cache
def in_float64(**constants):
    with jax.enable_x64(True):
        return jax.device_get(rollouts(ARM.replace(**constants), HELD))


def masses(observations):
    return np.reshape(observations, (*observations.shape[:-1], 2, 11, 4))


@pytest.mark.parametrize("action", REFERENCE)
def test_reference_trajectories(action):
    held = in_float64(torque=0.0)[0][0] if action is None else in_float64()[0][action]
    upper, lower = masses(held[[0, 19]]).swapaxes(0, 1)
    spoke = upper[:, 0] - lower[:, 0]
    found = np.column_stack([upper[:, -1, :2], np.arctan2(spoke[:, 1], spoke[:, 0])])
    np.testing.assert_allclose(found.ravel(), REFERENCE[action], rtol=0, atol=1e-5)


def test_all_88_numbers_match_numpy_for_every_action():
    for action, observation in enumerate(in_float64()[0][:, 2]):
        state = gp_numpy.arm_reset()
        for _ in range(3):
            state, _ = gp_numpy.arm_step(state, action)
        expected = np.column_stack([state[:22], state[23:45]]).view(float)
        np.testing.assert_allclose(observation, expected.ravel(), atol=1e-6)


def test_above_the_surface_it_falls_freely_where_there_is_no_drag():
    free = {"passive_stiffness": 0.0, "damping": 0.0, "pressure": 0.0, "torque": 0.0}
    fallen = masses(in_float64(surface=-99.0, drag_along=0.0, drag_across=0.0, **free)[0][0, 0])
    start = masses(np.asarray(ARM.reset(KEY)[0]))
    np.testing.assert_allclose(fallen[:, 1:] - start[:, 1:] - [0, -0.125, 0, -0.05], 0, atol=1e-6)


def test_it_ends_with_the_target_inside_and_pays_for_effort():
    effort, touches = np.array([1, 1, 5, 5, 5, 5, 5, 5])[:, None] / 32, 0
    for target in [(8.0, 0.2), (7.0, 1.0), (9.5, 0.0), (7.5, -1.0), (-0.2, 0.0), (6.0, 5.0)]:
        observations, rewards, terminated = in_float64(target_x=target[0], target_y=target[1])
        inside = [
            any(
                Path([upper[i], upper[i + 1], lower[i + 1], lower[i]]).contains_point(target)
                for i in range(10)
            )
            for upper, lower in masses(observations)[..., :2].reshape(-1, 2, 11, 2)
        ]
        assert terminated.ravel().tolist() == inside
        np.testing.assert_allclose(rewards, np.where(terminated, 20, -1) - effort)
        touches += sum(inside)
    assert touches > 50


def test_float32_stays_close_under_held_actions():
    single = masses(np.asarray(rollouts(ARM, HELD)[0]))
    assert single.dtype == np.float32
    np.testing.assert_allclose(single[..., :2], masses(in_float64()[0])[..., :2], atol=3e-4)


@pytest.mark.quick_compile(False)
def test_a_long_run_of_random_actions_stays_finite_and_keeps_its_shape():
    actions = np.random.default_rng(0).integers(8, size=(16, 3000))
    found = masses(np.asarray(rollouts(ARM, actions)[0]))
    assert np.isfinite(found).all()
    assert abs(found[..., :2]).max() < 15
    assert abs(found[..., 2:]).max() < 1


def test_every_way_of_batching_agrees():
    def step(torque, action):
        return ARM.replace(torque=torque).step(KEY, ARM.reset(KEY)[1], action)[0]

    actions = jnp.arange(8).reshape(2, 4)
    with jax.enable_x64(True):
        nested = jax.vmap(jax.vmap(step, (None, 0)), (None, 0))
        found = jax.jit(jax.vmap(nested, (0, None)))(np.array([0.025, 0.0]), actions)
    expected = [in_float64()[0][:, 0], in_float64(torque=0.0)[0][:, 0]]
    np.testing.assert_allclose(np.reshape(np.array(found), (2, 8, 88)), expected, atol=1e-7)
