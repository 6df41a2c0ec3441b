import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_tab.core.random import streams, with_key

pytestmark = pytest.mark.quick_compile

WORDS = jnp.array([123, 2**32 - 2], jnp.uint32)
RECORDED = {"threefry2x32": [3058316808, 563396613], "rbg": [2076547478, 3255439662]}


def _several_draws(key):
    first, second = jax.random.split(jax.random.fold_in(key, 9))
    return jax.random.uniform(first, (3, 2)), jax.random.randint(second, (), 0, 1000)


@pytest.mark.parametrize("draw", [_several_draws, lambda key: jax.random.poisson(key, 3.0, (4,))])
@pytest.mark.parametrize("x64", [False, True])
def test_draws_are_jaxs_own(draw, x64):
    with jax.enable_x64(x64):
        ours = jax.jit(lambda: with_key(draw, WORDS, 5))()
        theirs = jax.jit(draw)(jax.random.wrap_key_data(jnp.array([123, 3], jnp.uint32)))
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)


def test_no_two_purposes_steps_or_seeds_share_a_key():
    def keys(seed):
        def for_stream(stream):
            def for_step(key):
                return jax.random.key_data(jnp.append(jax.random.split(key), key))

            return jax.vmap(lambda step: with_key(for_step, stream, step))(jnp.arange(50))

        return jax.vmap(for_stream)(streams(jax.random.key(seed)))

    words = np.asarray(jax.jit(jax.vmap(keys))(jnp.arange(100))).reshape(-1, 2)
    assert len(np.unique(words, axis=0)) == len(words)


@pytest.mark.parametrize("impl", ["threefry2x32", "rbg"])
def test_a_seed_keeps_its_streams(impl):
    assert streams(jax.random.key(4, impl=impl))[-1].tolist() == RECORDED[impl]


def test_every_kind_of_key_works():
    np.testing.assert_array_equal(streams(jax.random.PRNGKey(4)), streams(jax.random.key(4)))
    first, second = (streams(jax.random.key(seed, impl="rbg")) for seed in (1, 2))
    assert (first != second).all()
