"""`run` on the fused engine, by itself and under the user's own transformations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from tests.study.paying import Idle, Paying

pytestmark = pytest.mark.quick_compile

ALPHAS, SLIPS, SEEDS = [0.1, 0.5], [0.0, 0.1, 0.3], 40


def parts(alpha, slip):
    env = rl.envs.Grid("S...\n.#.G", slip=slip, max_episode_steps=30)
    return env, rl.agents.SarsaLambda(alpha=alpha)


def weights_of(alpha, slip, seed):
    env, agent = parts(alpha, slip)
    return agent.weights(rl.run(env, agent, jax.random.key(seed), steps=200).agent_state)


@pytest.mark.parametrize("x64", [False, True])
def test_it_has_a_studys_bits_alone_and_under_jit_and_nested_vmaps(x64):
    with jax.enable_x64(x64):
        swept = parts(rl.sweep(ALPHAS), rl.sweep(SLIPS))
        data = rl.Study(*swept, seeds=SEEDS, steps=200, keep=["weights"]).run().data
        expected = data.weights.transpose("alpha", "slip", ...).values
        mapped = weights_of
        for axes in ((None, None, 0), (None, 0, None), (0, None, None)):
            mapped = jax.vmap(mapped, axes)
        arguments = jnp.array(ALPHAS), jnp.array(SLIPS), jnp.arange(SEEDS)
        for found in (mapped(*arguments), jax.jit(mapped)(*arguments)):
            np.testing.assert_array_equal(found, expected, strict=True)
        np.testing.assert_array_equal(weights_of(0.5, 0.1, 7), expected[1, 1, 7], strict=True)
        in_scan = jax.lax.map(lambda seed: weights_of(0.5, 0.1, seed), jnp.arange(3))
        np.testing.assert_array_equal(in_scan, expected[1, 1, :3], strict=True)
    assert "pure_callback" in str(jax.make_jaxpr(weights_of)(0.5, 0.1, 7))


def test_arrays_of_the_agent_and_of_the_environment_may_be_mapped():
    def final(first, rewards):
        env = rl.envs.Bandit(means=rewards)
        agent = rl.agents.ActionValueBandit(alpha=0.1, initial_weights=first)
        return agent.weights(rl.run(env, agent, jax.random.key(1), steps=50).agent_state)

    firsts, rewards = np.random.default_rng(0).normal(size=(2, 5, 20)).astype(np.float32)
    expected = [final(first[None], own) for first, own in zip(firsts, rewards, strict=True)]
    np.testing.assert_array_equal(jax.vmap(final)(firsts[:, None], rewards), expected)


def test_a_batch_of_no_runs():
    assert jax.vmap(weights_of, (None, None, 0))(0.1, 0.1, jnp.arange(0)).shape == (0, 8, 4)


def test_a_function_that_closes_over_a_traced_value_runs_on_xla():
    def scaled(factor):
        metrics = {"scaled": lambda env, agent, state: factor * agent.weights(state).sum()}
        run = rl.run(*parts(0.5, 0.0), jax.random.key(0), steps=1, metrics=metrics)
        return run.metrics["scaled"][0]

    assert jax.vmap(scaled)(jnp.arange(3.0)).tolist() == [0, -0.5, -1]


@pytest.mark.parametrize("key", [jax.random.key(0), jax.random.PRNGKey(0)], ids=["typed", "raw"])
@pytest.mark.parametrize("count", [1, 2, 100])
def test_a_batch_of_keys_is_refused(key, count):
    with pytest.raises(rl.ConfigError, match=rf"key: .* batch of shape \({count},\).*jax.vmap"):
        rl.run(*parts(0.5, 0.0), jax.random.split(key, count), steps=1)


@pytest.mark.parametrize("key", [0, jnp.arange(2), np.arange(100, dtype=np.uint32)])
def test_seeds_are_not_keys(key):
    with pytest.raises(rl.ConfigError, match="key: must be a JAX key"):
        rl.run(*parts(0.5, 0.0), key, steps=1)


@pytest.mark.parametrize("setting", ["disable_jit", "debug_nans", "debug_key_reuse"])
def test_jaxs_debugging_takes_a_study_to_xla(setting):
    with getattr(jax, setting)(True):
        (line,) = rl.Study(Paying(), Idle(), steps=2).plan().engines
    assert line == f"xla for Idle, as jax_{setting} is on"


def test_with_no_jit_a_component_sees_one_runs_plain_values():
    seen = []

    class Curious(Idle):
        def learn(self, env, state, key, step):
            seen.append(float(step.reward))
            return state

    with jax.disable_jit():
        data = rl.Study(Paying(), Curious(), seeds=2, steps=2, bins=1).run().data
        rl.run(Paying(), Curious(), jax.random.key(0), steps=2, bins=1)
    assert seen == [1] * 6
    assert data.reward.mean() == 1


class Faulty(Idle):
    def learn(self, env, state, key, step):
        return state + jnp.log(-1 - jax.random.uniform(key) * jax.random.uniform(key))


@pytest.mark.parametrize(
    ("setting", "error"),
    [(jax.debug_nans, FloatingPointError), (jax.debug_key_reuse, jax.errors.KeyReuseError)],
)
def test_jaxs_debugging_finds_a_fault_in_a_study(setting, error):
    with setting(True), pytest.raises(error):
        rl.Study(Paying(), Faulty(), seeds=1, steps=1).run()
