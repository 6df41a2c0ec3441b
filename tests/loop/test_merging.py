"""A merged program against the same one as JAX compiles it."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxrl_tab as rl
from jaxrl_tab.core.batching import pin
from jaxrl_tab.loop.compiler import compiler_options
from jaxrl_tab.loop.merging import can_merge, merged
from tests.compiled import passes_over_tables

pytestmark = pytest.mark.skipif(not can_merge(jax.default_backend()), reason="nothing is merged")


def compiled(function, *args):
    return jax.jit(merged(function)).lower(*args).compile(compiler_options())


def assert_agrees(function, *args):
    program = compiled(function, *args)
    jax.tree.map(np.testing.assert_array_equal, program(*args), jax.jit(function)(*args))
    return program.as_text()


@pytest.mark.parametrize("kind", ["set", "add", "multiply", "min", "max"])
def test_scatters_of_every_form_give_the_same_table(kind):
    rng = np.random.default_rng(0)
    tables = rng.integers(-9, 9, (3, 7, 5, 1)).astype(np.float32)
    rows = np.stack([rng.permutation(np.arange(-9, 9))[:4] for _ in tables]).astype(np.int32)
    rows = rows if kind != "set" else np.array([[0, 9, -1, -9], [3, 2, 7, 1], [6, -8, 4, 5]])
    values = rng.integers(-3, 4, (3, 4, 5, 1)).astype(np.float32)

    def updates(table, row, value):
        def updated(index, new, **options):
            return getattr(table.at[index], kind)(new, **options)

        return (
            updated(row, value),  # with rows that repeat, wrap round, and are dropped
            updated(row[0], value[0], mode="clip"),
            updated((row, jnp.arange(4)), value[:, 0]),
            updated((slice(1, 5), row[0] % 5), value[:, 0]),
            updated((row.reshape(2, 2), slice(2, 4), 0), value[:, :2, 0].reshape(2, 2, 2)),
            updated(row[:0], value[:0]),
        )

    def alone_and_batched(*args):
        return updates(*(arg[0] for arg in args)), jax.vmap(updates)(*args)

    assert " scatter(" not in assert_agrees(alone_and_batched, tables, rows, values)


def test_what_cannot_be_merged_stays_between_kernels():
    def shuffle(key, values):
        def turn(now, count):
            key, values = now
            key, draw = jax.random.split(key)
            values = jnp.sort(pin(values + jax.random.randint(draw, values.shape, 0, 9)))[::-1]
            values = lax.cond(count % 2 == 0, lambda: values.at[0].add(1), lambda: values // 2)
            return (jax.random.fold_in(key, count), values), values[:1]

        (_, values), firsts = lax.scan(turn, (key, values), jnp.arange(5))
        return lax.while_loop(lambda v: v.sum() < 900, lambda v: v + jnp.argsort(v), values), firsts

    text = assert_agrees(shuffle, jax.random.key(1), jnp.arange(40))
    assert " sort(" in text
    assert text.count("xla_cpu_small_call") > 2


def test_arguments_that_fold_away_do_no_harm():
    large = np.arange(5000, dtype=np.int32)

    def wasteful(index, unused):
        ordered = jnp.sort(unused)
        folded = jnp.where(jnp.ones(3, bool), 7, ordered)  # a stretch that needs nothing
        return jnp.asarray(large)[index + jnp.sort(folded)] + 0 * unused

    assert_agrees(wasteful, jnp.int32(3), jnp.arange(3))


def test_a_constant_may_be_passed_to_what_is_only_partly_merged():
    class Skewed(rl.Environment):
        observation_space, num_actions = rl.Discrete(1), 1

        def reset(self, key):
            return jnp.int32(0), jnp.int32(0)

        def step(self, key, state, action):
            return state, state, jax.random.gamma(key, 2.0), False

    one = rl.run(Skewed(), rl.agents.TD(), jax.random.key(0), steps=5000, bins=1)
    np.testing.assert_allclose(one.metrics["reward"], 2, atol=0.08)  # 4 standard errors


def test_a_table_is_not_copied_to_keep_an_earlier_read():
    @jax.vmap
    def count_visits(visits, start):
        @jax.named_scope("one_step")
        def step(turn, now):
            visits, total = now
            seen = visits[(3 * turn + start) % 263]  # the write does not depend on it
            return visits.at[(turn + start) % 263].add(1), total + seen

        return lax.fori_loop(0, 300, step, (visits, jnp.zeros(1)))

    text = assert_agrees(count_visits, jnp.zeros((8, 263, 1)), jnp.arange(8))
    assert not passes_over_tables(text, 263, 8)


def test_a_run_can_be_debugged_by_printing_and_without_jit(capsys):
    class Talkative(rl.agents.QLearning):
        def learn(self, env, state, key, step):
            jax.debug.print("step {}", step.clock.step, ordered=True)
            return super().learn(env, state, key, step)

    def weights():
        one = rl.run(rl.envs.RandomWalk(), Talkative(initial_value=1), jax.random.key(0), steps=2)
        jax.effects_barrier()
        assert capsys.readouterr().out == "step 0\nstep 1\n"
        return one.agent_state.weights.table

    with jax.disable_jit():
        eager = weights()
    np.testing.assert_allclose(weights(), eager, rtol=1e-6)


def test_unusual_forms_of_supported_operations():
    def unusual(values, index, key):
        with jax.threefry_partitionable(False):
            bits = jax.random.bits(key, (4,))
        return (
            values.at[index[0]].apply(jnp.negative),
            jax.grad(lambda values: values[index].sum())(values),  # one index is out of range
            values[:0].at[index].set(1.0),
            lax.clamp(False, values > 2, True),
            lax.dynamic_update_slice(values[0] > 2, True, ()),
            lax.dynamic_update_slice(values[0], 1.0, ()),
            bits,
        )

    assert_agrees(unusual, jnp.arange(6.0), jnp.array([2, 9]), jax.random.key(0))


@pytest.mark.parametrize("budget", [{"steps": 4}, {"episodes": 2}])
def test_a_metric_may_close_over_a_batched_value(budget):
    def scaled_sum(scale):
        metrics = {"sum": lambda env, agent, state: scale * agent.weights(state).sum()}
        env, agent = rl.envs.RandomWalk(max_episode_steps=3), rl.agents.TD(initial_value=1)
        return rl.run(env, agent, jax.random.key(0), metrics=metrics, **budget).metrics["sum"]

    once, thrice = jax.vmap(scaled_sum)(jnp.array([1.0, 3]))
    assert once.min() > 1
    np.testing.assert_allclose(thrice, 3 * once, rtol=1e-6)


STUDY_OF_LARGE_TABLES = """
import sys
import jaxrl_tab as rl
from jaxrl_tab.loop import operations

def run(tiles):
    agent = rl.agents.SarsaLambda(features=rl.features.TileCoding(tiles=tiles))
    rl.Study(rl.envs.MountainCar(), agent, seeds=1, steps=5000, bins=5000).run()

run(8)
print("with no limit", file=sys.stderr, flush=True)
operations._MOST_BYTES = float("inf")
run(9)
"""


@pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="no kernel is ever broken up")
def test_no_kernel_is_broken_up_for_the_sake_of_more_cores():
    settings = {"PJRT_NPROC": "4", "TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "thunk_emitter=1"}
    command = [sys.executable, "-c", STUDY_OF_LARGE_TABLES]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, check=True)
    limited, unlimited = done.stderr.split(b"with no limit")
    assert b"as a call thunk" not in limited
    assert b"as a call thunk" in unlimited
