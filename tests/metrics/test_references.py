"""What exact metrics compare a run with."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_tab as rl
from jaxrl_tab.agents import TD, MonteCarloControl, QLearning
from jaxrl_tab.core.component import is_traced, structure_of
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.task import Task
from jaxrl_tab.metrics import references
from jaxrl_tab.metrics.names import resolve
from tests.support import KEY

pytestmark = pytest.mark.quick_compile(fused=True)

BUDGET = Budget.of(1, None, 1)
# State 0 stays for 1, or moves for 0 to state 1, which pays 3 for ever. Nothing leads to state 2.
INVESTING = rl.envs.FiniteMDP(
    np.ones((3, 2, 1)),
    reward=[[1, 0], [3, 3], [50, 50]],
    next_state=np.array([[0, 1], [1, 1], [2, 2]])[..., None],
    gamma=0.5,
    max_episode_steps=4,
)
STAYING = QLearning(alpha=0, policy=rl.policies.Table(np.zeros(3, int)))


def test_value_error_leaves_out_states_that_no_run_reaches():
    run = rl.run(INVESTING, QLearning(alpha=0), KEY, steps=1, metrics=["value_error"])
    assert run.metrics["value_error"][0] == pytest.approx(np.sqrt((3**2 + 6**2) / 2))


def test_a_learner_that_is_exact_wherever_the_taxi_can_go_has_no_error():
    taxi = rl.envs.from_gymnasium("Taxi-v4").replace(gamma=0.9)
    wandering = QLearning(alpha=1, policy=rl.policies.EpsilonGreedy(1))
    run = rl.run(taxi, wandering, KEY, steps=300_000, bins=1, metrics=["value_error"])
    assert run.metrics["value_error"][0] < 1e-5


@pytest.mark.parametrize(
    ("agent", "limit", "counted"),
    [
        (QLearning(), 1, [0]),
        (TD(policy=np.zeros(3, int)), 4, [0]),
        (TD(policy=np.zeros(3, int), behavior=np.full((3, 2), 0.5)), 4, [0, 1]),
        (MonteCarloControl(), 4, [0, 1]),
        (MonteCarloControl(exploring_starts=True), 4, [0, 1, 2]),
    ],
)
def test_reach_follows_the_agent_and_the_time_limit(agent, limit, counted):
    _, mask = references.values_within_reach(INVESTING.replace(max_episode_steps=limit), agent)
    assert np.flatnonzero(mask).tolist() == counted


def test_a_state_out_of_reach_needs_no_finite_value():
    env = INVESTING.replace(reward=[[0, 1], [0, 0], [50, 50]], gamma=1)
    values, mask = references.values_within_reach(env, TD())
    assert_allclose(values[mask], [1, 0])


def test_gaps_follow_the_steps_left_where_only_the_time_limit_ends_the_task():
    tasks = [
        Task(INVESTING.replace(gamma=gamma), QLearning(), BUDGET, resolve(["regret"]))
        for gamma in (0.5, 1)
    ]
    discounted, limited = (task.solved().references["regret"].table[:, 0] for task in tasks)
    assert_allclose(discounted, [[0.5, 0]])
    # With 1, 2, 3 and 4 steps left, state 0 is worth 1, 3, 6 and 9.
    assert_allclose(limited, [[0, 1], [1, 0], [2, 0], [2, 0]])


def test_a_run_is_compared_with_the_best_that_its_time_limit_allows():
    def measure(gamma, *names):
        run = rl.run(INVESTING.replace(gamma=gamma), STAYING, KEY, steps=4, bins=1, metrics=names)
        return [run.metrics[name][0] for name in names]

    # All values are tied, so the greedy policy tosses a coin, and earns 117 / 16 of the best 9.
    assert_allclose(measure(1, "regret", "optimal_action", "policy_loss"), [5 / 4, 1 / 4, 27 / 16])
    (regrets,) = jax.jit(jax.vmap(lambda gamma: measure(gamma, "regret")))(np.array([1, 0.5]))
    assert_allclose(regrets, [5 / 4, 1 / 2], rtol=1e-5)


def test_an_outline_has_the_shapes_of_the_references():
    task = Task(INVESTING, QLearning(), BUDGET, resolve(["value_error", "regret", "policy_loss"]))
    outline = task.solved(in_outline=True)
    assert structure_of(outline) == structure_of(task.solved())
    assert not any(leaf.any() for leaf in jax.tree.leaves(outline.references))


def test_a_sweep_of_time_limits_has_each_one_s_regret(tmp_path):
    """Staying is right only on the last step, and costs 1 with two steps left and 2 with more."""
    for limits, regrets in (([2, 4], [1 / 2, 5 / 4]), ([1, 2, 4], [0, 1 / 2, 5 / 4])):
        env = INVESTING.replace(gamma=1, max_episode_steps=rl.sweep(limits))
        study = rl.Study(env, STAYING, seeds=1, steps=4, bins=1, metrics=["regret"])
        assert_allclose(study.run(tmp_path).data.regret.squeeze(), regrets)


def test_a_plan_solves_nothing(monkeypatch):
    def refuse_to_compute(env, policy):
        assert is_traced(env)
        return evaluate_policy(env, policy)

    evaluate_policy = rl.planning.evaluate_policy
    monkeypatch.setattr(rl.planning, "evaluate_policy", refuse_to_compute)
    assert rl.Study(rl.envs.RandomWalk(states=100_000), TD(), steps=10).plan().runs == 30


@pytest.mark.quick_compile(False)
def test_a_walk_too_long_for_sweeps_has_its_true_values():
    values = references.true_values(rl.envs.RandomWalk(states=100_000), TD())
    assert_allclose(values[:-1], np.arange(100_001) / 100_001, atol=1e-7)


def test_true_values_are_found_while_debugging_without_jit():
    with jax.disable_jit():
        assert_allclose(references.true_values(INVESTING, TD(policy=np.zeros(3, int))), [2, 6, 100])
