"""A run depends on its settings and its seed, and on nothing else in the study."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from tests.study.support import assert_same_bits, cliff

TRACES = []


def car(alpha, **options):
    agent = rl.agents.SarsaLambda(features=rl.features.TileCoding(), alpha=alpha)
    defaults = {"steps": 300, "bins": 4, "keep": ["weights"]}
    return rl.Study(rl.envs.MountainCar(max_episode_steps=110), agent, **defaults | options)


def weight_sum(env, agent, state):
    return jnp.sum(agent.weights(state))


def middle_of_step(env, env_state, step, reference):
    return jnp.sort(jnp.append(step.observation, step.reward))[1]


class CountedGrid(rl.envs.Grid):
    """Notes each time that a program builds its tables."""

    def prepare(self):
        TRACES.append(None)
        return super().prepare()

    @jax.jit  # a user's model is otherwise compiled operation by operation
    def model(self):
        return super().model()


@pytest.fixture(scope="module", params=[cliff, car])
def make(request):
    return request.param


@pytest.fixture(scope="module")
def alone(make):
    data = make(0.05, seeds=[4321]).run().data.sel(seed=4321)
    assert np.unique(data.weights).size > 20
    return data


def test_among_five_thousand_on_one_worker_or_two(make, alone):
    one, two = (make(0.05, seeds=5000).run(workers=count).data for count in (1, 2))
    assert_same_bits(one, two)
    assert_same_bits(one.sel(seed=4321), alone)
    assert len(np.unique(one.weights.sum(["feature", "action"]))) > 2500


def test_in_another_grid(make, alone):
    data = make(rl.sweep([0.01, 0.05, 0.02]), seeds=[7, 4321, 2**32 - 1]).run().data
    assert_same_bits(data.sel(alpha=0.05, seed=4321, drop=True), alone.drop_vars("seed"))


@pytest.mark.quick_compile
def test_with_other_bins_and_metrics(make, alone):
    median = rl.Metric("median", each_step=middle_of_step)
    metrics = [weight_sum, "value_error"] if make is cliff else [weight_sum, median]
    data = make(0.05, seeds=[4321], bins=7, metrics=metrics).run().data.sel(seed=4321)
    assert data.weights.values.tobytes() == alone.weights.values.tobytes()
    assert data.episodes.sum() == alone.episodes.sum()
    assert data.weight_sum[-1] == pytest.approx(alone.weights.sum().item(), rel=1e-4)


@pytest.mark.quick_compile
def test_a_sweep_of_slip_and_gamma_traces_once_and_equals_the_separate_studies(request):
    def study(slip, gamma):
        env = CountedGrid("S..\n.#G", slip=slip, gamma=gamma)
        return cliff(env=env, metrics=["value_error"])

    TRACES.clear()
    first = study(0.0, 0.5).run().data
    traces_of_one = len(TRACES)
    TRACES.clear()
    swept = study(rl.sweep([0.0, 0.3]), rl.sweep([0.5, 0.9, 1.0]))
    data = swept.run().data
    assert len(TRACES) == traces_of_one > 0
    assert swept.plan().compiles == 1
    assert_same_bits(data.sel(slip=0.0, gamma=0.5, drop=True), first)
    request.getfixturevalue("unedited_code")  # now that the traces have been counted
    for slip in (0.0, 0.3):
        for gamma in (0.5, 0.9, 1.0):
            separate = study(slip, gamma).run().data
            assert_same_bits(data.sel(slip=slip, gamma=gamma, drop=True), separate)
            truth = rl.planning.value_iteration(rl.envs.Grid("S..\n.#G", slip=slip, gamma=gamma))
            errors = separate.weights.max("action").values[:, :4] - truth.values[:4]
            expected = np.sqrt(np.mean(errors**2, axis=1))
            np.testing.assert_allclose(separate.value_error[:, -1], expected, atol=1e-5)


def test_a_setting_that_blows_up_is_flagged_never_best_and_harms_no_other():
    sane = car(rl.sweep([0.01, 0.05]), seeds=6).run().data
    result = car(rl.sweep([0.01, 0.15, 50.0, 0.05]), seeds=6).run()
    data = result.data
    assert_same_bits(data.sel(alpha=[0.01, 0.05]), sane)
    assert data.diverged.all("seed").values.tolist() == [False, True, True, False]
    assert not sane.diverged.any()
    assert np.isfinite(data.weights.sel(alpha=0.15)).all()
    table = rl.stats.rank(result, "reward")
    assert set(table.alpha[-2:]) == {0.15, 50.0}
    with pytest.warns(rl.stats.EdgeWarning):
        assert rl.stats.best(data.sel(alpha=[0.01, 0.15, 50.0]), "reward").setting["alpha"] == 0.01


@pytest.mark.parametrize(("alphas", "seeds"), [([0.1, 0.5, 0.9], 10_923), ([0.3], 1)])
def test_every_lane_agrees_with_a_bare_run(alphas, seeds):
    data = cliff(alphas, seeds=seeds, steps=40).run().data

    def bare(alpha, seed):
        agent = rl.agents.QLearning(alpha=alpha)
        one = rl.run(rl.envs.CliffWalking(), agent, jax.random.key(seed), steps=40, bins=4)
        return one.metrics["reward"], agent.weights(one.agent_state)

    lanes = np.repeat(np.float32(alphas), seeds), np.tile(np.arange(seeds), len(alphas))
    reward, weights = jax.vmap(bare)(*lanes)
    np.testing.assert_array_equal(data.reward.values.reshape(reward.shape), reward)
    np.testing.assert_array_equal(data.weights.values.reshape(weights.shape), weights)
