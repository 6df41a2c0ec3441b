"""Plots of posteriors, and the arm's animation."""

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image

import jaxrl_tab as rl
from tests.support import KEY, chain

pytestmark = pytest.mark.quick_compile


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_maps_put_the_best_action_where_it_was_learned():
    env, agent = rl.envs.ContinuousMaze(), rl.agents.GPSarsa(capacity=4)

    def after_one_step():
        here, empty = agent.prior.pair(jnp.array([0.9, 0.2]), 3, 8), agent.init(env, KEY)
        options = {"last": True, "noise": 1.0, "threshold": 0.1}
        return rl.kernels.gptd_update(agent.prior, empty, here, 11.0, 0.0, here, **options)

    state = jax.jit(after_one_step)()
    axes = rl.plot.posterior(env, agent, state).axes
    mean, spread = (ax.collections[0].get_array() for ax in axes[:2])
    row, column = np.unravel_index(mean.argmax(), mean.shape)
    assert (column / 60, row / 60) == pytest.approx((0.9, 0.2), abs=0.02)
    assert mean.max() == pytest.approx(10, abs=0.05)
    assert (spread.min(), spread.max()) == pytest.approx(((10 / 11) ** 0.5, 10**0.5), abs=0.02)


def test_discrete_states_give_a_band_of_two_standard_deviations():
    env, agent = chain([1.0, 1.0]), rl.agents.GPTD(capacity=4)
    (ax,) = rl.plot.posterior(env, agent, agent.init(env, KEY)).axes
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [1, 0], [2, 0]]
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(2 * 10**0.5)


def test_the_animation_draws_each_observation(tmp_path):
    env, (_, ax) = rl.envs.OctopusArm(), plt.subplots()
    start = np.asarray(env.reset(KEY)[0])
    frames = [start + np.tile([0, lift, 0, 0], 22) for lift in range(3)]
    rl.plot.arm_animation(frames, env, ax=ax).save(tmp_path / "arm.gif", writer="pillow", dpi=40)
    with Image.open(tmp_path / "arm.gif") as image:
        assert image.n_frames == 3
    tip = ax.collections[0].get_paths()[-1].vertices[1]
    np.testing.assert_allclose(tip, frames[-1][40:42])
    assert ax.get_ylim()[1] > env.target_y


def test_what_cannot_be_drawn_is_refused():
    arm = rl.envs.OctopusArm()
    with pytest.raises(rl.ConfigError, match=r"observations: must have shape \(steps, 88\)"):
        rl.plot.arm_animation(np.zeros(88))
    with pytest.raises(rl.ConfigError, match="env: OctopusArm"):
        rl.plot.posterior(arm, rl.agents.GPTD(), None)
    with pytest.raises(rl.ConfigError, match="agent: TD has no posterior"):
        rl.plot.posterior(arm, rl.agents.TD(), None)
    with pytest.raises(rl.ConfigError, match="equally long"):
        rl.plot.posterior_band([0, 1], [0], [1])
