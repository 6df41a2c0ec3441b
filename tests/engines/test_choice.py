"""Which engine a study or a run takes, and that the two agree."""

import json
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from tests.engines.built_ins import study
from tests.study.support import assert_same_bits, cliff
from tests.support import KEY

pytestmark = pytest.mark.quick_compile(fused=True)

CLIFF = rl.envs.CliffWalking(max_episode_steps=20)


class Spectral(rl.agents.QLearning):
    """Shrinks its weights by way of an operation that the compiler lacks."""

    def learn(self, env, state, key, step):
        state = super().learn(env, state, key, step)
        size = jnp.linalg.svd(state.weights.table[:4], compute_uv=False)[0]
        return state._replace(weights=state.weights.moved(-1e-3 * size))


class WithMatrix(NamedTuple):
    weights: Any
    visits: Any
    drawn: Any
    matrix: jax.Array


class Squaring(rl.agents.QLearning):
    side: int = 8

    def init(self, env, key):
        return WithMatrix(*super().init(env, key), jnp.eye(self.side))

    def learn(self, env, state, key, step):
        return super().learn(env, state, key, step)._replace(matrix=state.matrix @ state.matrix)

    def diagnostics(self, state):
        return {"corner": state.matrix[0, 0]}


def spectral_norm(env, agent, state):
    return jnp.linalg.norm(agent.weights(state), 2)


@pytest.mark.parametrize("case", ["action values", "tiles", "exploring starts", "TDC", "LSTD"])
def test_the_engines_agree_to_rounding(case):
    """In 64 bits, where rounding does not change an action in so short a run."""
    with jax.enable_x64(True):
        fused, xla = (
            study(case, engine=engine, steps=70).run().data for engine in ("fused", "xla")
        )
    for name in fused:
        np.testing.assert_allclose(fused[name], xla[name], rtol=1e-6, atol=1e-8, strict=True)


def test_what_the_compiler_lacks_runs_on_xla_and_the_plan_says_why(tmp_path):
    both = cliff(agent={"plain": rl.agents.QLearning(), "odd": Spectral()}, steps=20)
    cause = "xla for odd, as the fused engine lacks the operation svd"
    assert both.plan().engines == ("fused", cause)
    assert f"engine    fused\n          {cause}\n" in str(both.plan())
    result = both.run(tmp_path)
    assert result.replay("odd", seed=3).sizes["step"] == 20
    bare = rl.run(rl.envs.CliffWalking(), Spectral(), jax.random.key(3), steps=20, bins=4)
    np.testing.assert_allclose(bare.metrics["reward"], result["odd"].reward.sel(seed=3))
    assert "cpu on" in json.loads((tmp_path / "study.json").read_text())["conditions"]["device"]


def test_asking_for_an_engine_that_cannot_do_it_is_refused():
    message = "engine: 'fused' lacks the operation svd"
    with pytest.raises(rl.ConfigError, match=message):
        cliff(agent=Spectral(), engine="fused").plan()
    with pytest.raises(rl.ConfigError, match=message):
        rl.run(CLIFF, Spectral(), KEY, steps=5, engine="fused")


def test_misspelt_engines_and_devices_are_refused():
    with pytest.raises(rl.ConfigError, match=r"engine: .* Did you mean 'fused'"):
        cliff(engine="fuse")
    with pytest.raises(rl.ConfigError, match=r"engine: .* Did you mean 'xla'"):
        rl.run(CLIFF, rl.agents.TD(), KEY, steps=5, engine="XLA")
    with pytest.raises(rl.ConfigError, match=r"device: .* Choose from: cpu, gpu"):
        cliff().run(device="cuda")


def test_only_large_matrix_products_go_to_xla():
    assert cliff(agent=Squaring(side=32)).plan().engines == ("fused",)
    assert cliff(agent=Squaring(side=64), engine="fused").plan().engines == ("fused",)
    (line,) = cliff(agent=Squaring(side=64)).plan().engines
    assert line == "xla for Squaring, as it is faster at large matrix products"


def test_a_metric_that_solves_a_large_system_leaves_the_run_fused():
    def solved(env, agent, state):
        return jnp.linalg.solve(jnp.eye(320) + agent.weights(state).sum(), jnp.ones(320)).sum()

    assert cliff(metrics=[solved]).plan().engines == (
        "fused",
        "xla for the metric solved, as it is faster at solving large linear systems",
    )


def test_a_folder_keeps_to_one_engine(tmp_path):
    cliff(engine="fused").run(tmp_path)
    assert cliff(seeds=6).plan(tmp_path).to_run == 1
    with pytest.raises(rl.ConfigError, match="engine is 'auto' there and 'xla' here"):
        cliff(seeds=6, engine="xla").run(tmp_path)


@pytest.mark.parametrize("budget", [{"steps": 60}, {"steps": None, "episodes": 6}])
def test_a_metric_that_needs_xla_is_measured_between_calls_and_moves_no_bit(budget):
    env = CLIFF.replace(max_episode_steps=rl.sweep([9, 20]))
    options = {"env": env, "seeds": 40, "bins": 3, **budget}
    measured = cliff([0.1, 0.5], metrics=[spectral_norm, "value_error"], **options)
    assert measured.plan().engines[1].startswith("xla for the metric spectral_norm, as")
    result = measured.run()
    plain = cliff([0.1, 0.5], metrics=["value_error"], **options).run().data
    assert_same_bits(result.data.drop_vars("spectral_norm"), plain)
    final = np.linalg.norm(plain.weights, 2, axis=(-2, -1))
    np.testing.assert_allclose(result.data.spectral_norm[..., -1], final, rtol=1e-5)
    assert (result.data.spectral_norm[..., 0] < result.data.spectral_norm[..., -1]).mean() > 0.9
    assert result.replay(max_episode_steps=9, alpha=0.1, seed=2).sizes["step"] > 50


def test_runs_by_episodes_close_their_bins_apart_and_each_is_measured_at_its_own():
    options = {"env": rl.envs.World4x3(), "steps": None, "episodes": 8, "bins": 4, "seeds": 50}

    def largest(env, agent, state):
        return abs(agent.weights(state)).max()

    def by_xla(env, agent, state):
        return jnp.linalg.svd(largest(env, agent, state).reshape(1, 1), compute_uv=False)[0]

    data = cliff(metrics=[largest, by_xla], **options).run().data
    assert np.unique(data.episode_length).size > 20
    np.testing.assert_allclose(data.by_xla, data.largest, rtol=1e-6)


def test_a_sweep_of_the_environments_numbers_shares_blocks():
    slips = np.linspace(0, 0.5, 40)
    swept = cliff(env=rl.envs.Grid("S..\n.#G", slip=rl.sweep(slips)), seeds=1)
    assert swept.plan(workers=1).blocks == 1
    alone = cliff(env=rl.envs.Grid("S..\n.#G", slip=slips[17]), seeds=1).run().data
    assert_same_bits(swept.run().data.isel(slip=17, drop=True), alone)


def test_whole_numbers_and_fractions_in_one_sweep_keep_their_values():
    class Scaled(rl.agents.QLearning):
        factor: object = 1

        def diagnostics(self, state):
            return {"factor_seen": jnp.asarray(self.factor, float)}

    data = cliff(agent=Scaled(factor=rl.sweep([1, 0.5])), seeds=1, bins=1).run().data
    assert data.factor_seen.values.ravel().tolist() == [1, 0.5]
