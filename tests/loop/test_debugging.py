"""JAX's debugging options pass a healthy run, and report a fault in a user's component."""

import traceback

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl

pytestmark = pytest.mark.quick_compile


class Coin(rl.Environment):
    """No episode ends, so a healthy run has NaN among its curves."""

    floor: float = 0.0

    observation_space, num_actions = rl.Discrete(1), 1

    def reset(self, key):
        return jnp.int32(0), jnp.zeros(())

    def step(self, key, time, action):
        reward = jnp.sqrt(4 - self.floor - time)
        return jnp.int32(0), time + 1, reward, False


def run(env, agent=rl.agents.ThompsonSampling()):  # noqa: B008
    return rl.run(env, agent, jax.random.key(0), steps=4, engine="xla").metrics


def study(env):
    return rl.Study(env, rl.agents.ThompsonSampling(), seeds=2, steps=4, engine="xla").run().data


@pytest.fixture
def _debug_nans():
    jax.config.update("jax_debug_nans", True)
    yield
    jax.config.update("jax_debug_nans", False)


@pytest.mark.usefixtures("_debug_nans")
@pytest.mark.parametrize(("call", "is_eager"), [(run, False), (run, True), (study, False)])
def test_only_a_real_nan_is_reported_and_at_its_line(call, is_eager):
    with jax.disable_jit(is_eager), jax.debug_key_reuse(not is_eager):
        healthy = call(Coin())
        with pytest.raises(FloatingPointError, match="sqrt") as caught:
            call(Coin(floor=2.0))
    np.testing.assert_allclose(np.ravel(healthy["reward"])[:4], np.sqrt([4, 3, 2, 1]), rtol=1e-6)
    assert np.isnan(np.asarray(healthy["episode_return"])).all()
    assert any("jnp.sqrt(4" in frame.line for frame in traceback.extract_tb(caught.tb))
    assert is_eager or "step 4" in caught.value.__notes__[-1]


def test_a_key_that_is_used_twice_is_reported():
    class Careless(Coin):
        def step(self, key, time, action):
            return jnp.int32(0), time, jax.random.normal(key) + jax.random.uniform(key), False

    with jax.debug_key_reuse(True), pytest.raises(jax.errors.KeyReuseError):
        run(Careless())
