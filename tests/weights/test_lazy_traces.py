import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_tab import kernels
from jaxrl_tab.core.upkeep import UPKEEP_PERIOD
from jaxrl_tab.features import Active
from jaxrl_tab.weights.lazy_traces import LazyTraces

pytestmark = pytest.mark.quick_compile


@jax.jit
def one_step(weights, indices, action, change, decay):
    reading = weights.read(Active(indices))
    weights = weights.mark(reading, action, kernels.accumulating_trace)
    weights, reading = weights.follow(change, decay, weights.read(reading.active))
    return weights, reading.values


@pytest.mark.parametrize(("seed", "actions"), [(0, 2), (1, 2), (2, 2), (3, 1), (4, 7), (5, 8)])
def test_any_sequence_of_decays_equals_the_dense_pass(seed, actions):
    rng, upkeep = np.random.default_rng(seed), jax.jit(LazyTraces.upkeep)
    w, z = rng.normal(size=(40, actions)), np.zeros((40, actions))
    lazy = LazyTraces.start(jnp.asarray(w))
    for step in range(1, 500):
        indices, action = rng.choice(40, 3, replace=False), rng.integers(actions)
        change = rng.normal()
        decay = rng.choice([0, 1e-30, 0.9, 1, 1.1], p=[0.005, 0.005, 0.2, 0.7, 0.09])
        lazy, values = one_step(lazy, indices, action, change, decay)
        z[indices, action] += 1
        w, z = w + change * z, decay * z
        np.testing.assert_allclose(values, w[indices].sum(0), atol=1e-3)
        if step % UPKEEP_PERIOD == 0:
            lazy = upkeep(lazy, jnp.int32(step))
    np.testing.assert_allclose(lazy.table, w, atol=1e-3)


def test_a_loop_that_does_no_upkeep_is_exact_too():
    lazy, w, z = LazyTraces.start(jnp.zeros((40, 2))), np.zeros((40, 2)), np.zeros((40, 2))
    for step in range(3 * UPKEEP_PERIOD):
        indices = (step + np.arange(3)) % 40
        lazy, _ = one_step(lazy, indices, 0, 1.0, 0.9)
        z[indices, 0] += 1
        w, z = w + z, 0.9 * z
    np.testing.assert_allclose(lazy.table, w, rtol=1e-5)
