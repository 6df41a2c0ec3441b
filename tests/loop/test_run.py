import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxrl_tab as rl
from jaxrl_tab.agents import TD, NStepTD, QLearning, TDLambda
from jaxrl_tab.weights import Weights
from tests.support import KEY, chain, final_weights, play, random_mdp

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

ENV, AGENT = random_mdp(ending=0.2), QLearning(alpha=0.3)


@pytest.fixture(scope="module")
def logged():
    """The steps of one run, and its episodes as (last step, return, length, terminated)."""
    steps, _ = play(ENV, AGENT, 400)
    ends = np.flatnonzero([t.last for t in steps])
    totals = np.cumsum([t.r for t in steps])[ends]
    terminated = [steps[end].terminated for end in ends]
    return steps, np.array(
        [ends, np.diff(totals, prepend=0), np.diff(ends, prepend=-1), terminated]
    )


def mean(values):
    return values.mean() if len(values) else np.nan


def test_curves_by_steps_in_bins_that_do_not_divide_the_budget(logged):
    steps, (ends, returns, lengths, terminated) = logged
    curves = rl.run(ENV, AGENT, KEY, steps=400, bins=70).metrics
    assert np.isnan(curves["episode_return"]).any()
    for position, members in enumerate(np.array_split(np.arange(400), 70)):
        ended = np.isin(ends, members)
        expected = {
            "reward": np.mean([steps[t].r for t in members]),
            "episodes": ended.sum(),
            "terminations": terminated[ended].sum(),
            "episode_return": mean(returns[ended]),
            "episode_length": mean(lengths[ended]),
        }
        for name, value in expected.items():
            assert_allclose(curves[name][position], value, atol=1e-5, err_msg=name)


def test_a_budget_in_episodes_stops_each_run_of_a_batch_at_its_own_end(logged):
    ends, returns, lengths, _ = logged[1][:, :20]
    keys = jnp.append(KEY, jax.random.split(KEY, 8))
    batch = jax.vmap(lambda key: rl.run(ENV, AGENT, key, episodes=20, bins=6))(keys)
    assert batch.metrics["episode_length"].sum(1).argmax() != 0
    for name, values in (("episode_return", returns), ("episode_length", lengths)):
        assert_allclose(
            batch.metrics[name][0], list(map(mean, np.array_split(values, 6))), atol=1e-5
        )
    at_its_end = final_weights(ENV, AGENT, steps=int(ends[-1]) + 1)
    assert_allclose(batch.agent_state.weights.table[0], at_its_end, atol=1e-6)


def test_exact_metrics_match_numpy(logged):
    solution = rl.planning.value_iteration(ENV)
    names = ["value_error", "policy_loss", "regret", "optimal_action"]
    run = rl.run(ENV, AGENT, KEY, steps=60, bins=1, metrics=names)
    table = np.where(ENV.legal, AGENT.weights(run.agent_state), -np.inf)
    tied = table == table.max(1, keepdims=True)
    greedy = rl.planning.evaluate_policy(ENV, tied / tied.sum(1, keepdims=True))
    gaps = np.array(
        [solution.values[t.s] - solution.action_values[t.s, t.a] for t in logged[0][:60]]
    )
    expected = [
        np.sqrt(np.mean((table.max(1) - solution.values) ** 2)),
        ENV.start @ (solution.values - greedy.values),
        gaps.mean(),
        np.mean(gaps < 1e-9),
    ]
    assert_allclose([run.metrics[name][0] for name in names], expected, rtol=1e-4)


def test_value_error_leaves_out_terminal_states():
    walk = rl.envs.RandomWalk(19, left_reward=-1)
    run = rl.run(walk, TD(alpha=0), KEY, steps=1, metrics=["value_error"])
    assert run.metrics["value_error"][0] == pytest.approx(0.5477, abs=1e-4)


def test_agents_meet_the_same_starts(logged):
    other, _ = play(ENV, AGENT.replace(policy=rl.policies.EpsilonGreedy(1.0)), 400)
    first, second = (
        [b.s for a, b in itertools.pairwise(s) if a.last][:30] for s in (logged[0], other)
    )
    assert first == second
    assert [t.a for t in other] != [t.a for t in logged[0]]


@pytest.mark.quick_compile(False)
def test_a_million_small_rewards_add_up():
    env = rl.envs.FiniteMDP([[[1]]], 0.1, gamma=0, max_episode_steps=10**6)
    curves = rl.run(env, TD(), KEY, steps=10**6, bins=1).metrics
    assert_allclose([curves["episode_return"][0], curves["reward"][0]], [100_000, 0.1], rtol=1e-6)


class Veteran(TD):
    def init(self, env, key):
        return super().init(env, key)._replace(visits=Weights(jnp.full((1, 1), 2**24, jnp.int32)))


def test_counts_go_on_past_float32():
    run = rl.run(rl.envs.FiniteMDP([[[1]]], 0), Veteran(rl.schedules.SampleAverage()), KEY, steps=3)
    assert run.agent_state.visits.table.item() == 2**24 + 3


def test_divergence_is_flagged_while_weights_are_finite_but_large_rewards_are_not():
    def outcome(alpha, reward):
        run = rl.run(chain([reward]), TD(alpha=alpha), KEY, steps=100, bins=1)
        return bool(run.metrics["diverged"]), bool(np.isfinite(run.agent_state.weights.table).all())

    assert [outcome(3.2, 1), outcome(50, 1), outcome(0.5, 1e20)] == [
        (True, True),
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize("cls", [TDLambda, NStepTD, rl.agents.LambdaReturn])
def test_gradients_equal_finite_differences(cls):
    env = rl.envs.RandomWalk(300, jump=40)

    def final_error(alpha):
        run = rl.run(env, cls(alpha=alpha), KEY, steps=700, bins=1, metrics=["value_error"])
        return run.metrics["value_error"][0]

    slope = float(final_error(0.205) - final_error(0.195)) / 0.01
    assert jax.grad(final_error)(0.2) == pytest.approx(slope, rel=2e-3)


def test_forward_mode_works_by_episodes():
    def learned(alpha):
        return TD().weights(
            rl.run(chain([1], max_episode_steps=9), TD(alpha), KEY, episodes=3).agent_state
        )

    assert_array_equal(jax.jacfwd(learned)(0.5), [3 * 0.5**2, 0])  # of 1 − (1 − α)³


@pytest.mark.quick_compile(False)
def test_three_billion_steps_in_a_study():
    env = rl.envs.FiniteMDP([[[1]]], 0.1, gamma=0, max_episode_steps=1)
    data = rl.Study(env, TD(), seeds=1024, steps=3_000_000, bins=1, metrics=[]).run().data
    assert data.episodes.sum() == 1024 * 3_000_000
    assert_allclose(data.reward, 0.1, rtol=1e-6)
