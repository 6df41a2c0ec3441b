import numpy as np
import pytest
from scipy import stats

import jaxrl_tab as rl
from jaxrl_tab.study import limits
from tests.study.support import assert_same_bits, cliff


def labels(study):
    (grid,) = study.design.grids.values()
    return {field.name: field.labels for axis in grid.axes for field in axis.fields}


def test_a_log_sweep_has_typable_values_and_exact_ends():
    assert labels(cliff(rl.log_sweep(0.001, 1, 4))) == {"alpha": [0.001, 0.01, 0.1, 1.0]}
    found = labels(cliff(rl.log_sweep(2**-7, 1, 8)))["alpha"]
    assert found == [2.0**power for power in range(-7, 1)]


def test_fields_that_vary_together_share_a_dimension_even_across_env_and_agent():
    env = rl.envs.CliffWalking(gamma=rl.sweep([0.9, 0.5, 0.9], along="pair"))
    alpha = rl.sweep([0.1, 0.2, 0.3], along="pair")
    result = cliff(alpha, env=env, epsilon=rl.sweep([0.0, 0.2])).run()
    assert result.data.diverged.dims == ("pair", "epsilon", "seed")
    for pair, (gamma, alpha) in enumerate([(0.9, 0.1), (0.5, 0.2), (0.9, 0.3)]):
        alone = cliff(alpha, env=rl.envs.CliffWalking(gamma=gamma), epsilon=0.2).run().data
        assert_same_bits(result.data.sel(pair=pair, epsilon=0.2, drop=True), alone)
    env, agent = result.components(alpha=0.2, epsilon=0)
    assert (env.gamma, agent.alpha, agent.policy.epsilon) == (0.5, 0.2, 0.0)


def test_sampled_fields_are_independent_and_follow_their_distributions():
    def sampled(count, seed=0):
        return labels(
            cliff(
                rl.random_sweep(0.001, 1, count, log=True, seed=seed),
                epsilon=rl.random_sweep(0.001, 1, count, seed=seed),
            )
        )

    found = sampled(500)
    assert stats.kstest(np.log10(found["alpha"]), "uniform", (-3, 3)).pvalue > 0.01
    assert stats.kstest(found["epsilon"], "uniform", (0.001, 0.999)).pvalue > 0.01
    assert abs(stats.spearmanr(found["alpha"], found["epsilon"]).statistic) < 0.15
    assert sampled(20)["alpha"] == found["alpha"][:20] != sampled(20, seed=1)["alpha"]


def test_a_sampled_whole_number_reaches_both_ends():
    env = rl.envs.CliffWalking(max_episode_steps=rl.random_sweep(3, 5, 40))
    assert set(labels(cliff(env=env))["max_episode_steps"]) == {3, 4, 5}


def test_unlabelled_values_get_readable_labels():
    tiles = rl.features.TileCoding
    agent = rl.agents.Sarsa(
        features=rl.sweep([tiles(), tiles(tilings=4, tiles=(2, 3))]),
        alpha=rl.sweep([0.1, rl.schedules.PerFeature(0.2)]),
        policy=rl.sweep([rl.policies.Rule(lambda _: 0), rl.policies.Rule(lambda _: 1)]),
    )
    assert labels(rl.Study(rl.envs.MountainCar(), agent, steps=1)) == {
        "alpha": ["0.1", "PerFeature(value=0.2)"],
        "features": ["TileCoding", "TileCoding(tilings=4, tiles=(2, 3))"],
        "policy": ["Rule(function=<lambda>) #1", "Rule(function=<lambda>) #2"],
    }


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cliff([0.1, 0.1]), "alpha: the sweep lists 0.1 twice"),
        (lambda: cliff([]), "alpha: the sweep is empty"),
        (lambda: cliff(epsilon=rl.sweep([0.1, 1.5])), "epsilon: must be .* at most 1; got 1.5"),
        (lambda: cliff(epsilon=rl.random_sweep(0, 2, 3)), "epsilon: must be"),
        (lambda: rl.log_sweep(0, 1, 3), "0 < low < high"),
        (lambda: rl.log_sweep(0.1, 1, 1e9), "count must be"),
        (lambda: rl.sweep(range(10**12)), "the limit is 1,000,000"),
        (lambda: cliff(rl.sweep([0.1], along="seed")), "along: the name 'seed' is already taken"),
        (
            lambda: cliff(rl.sweep([0.1], along="a"), epsilon=rl.sweep([0, 1], along="a")),
            "alpha has 1, epsilon has 2",
        ),
        (
            lambda: cliff(rl.log_sweep(0.1, 1, 2000), epsilon=rl.log_sweep(0.1, 1, 2000)),
            "make 4,000,000 settings",
        ),
        (lambda: cliff(seeds=10**9), "seeds: must be"),
        (lambda: cliff(seeds=[1, 1]), "seeds: 1 is listed twice"),
        (lambda: cliff(steps=3e9), "steps: must be within"),
        (lambda: cliff(seeds=10**6, steps=10**6, bins=10**6).run(), r"24,000.8 GB of it"),
        (lambda: cliff().run(shard="1/3"), "shard: needs a folder"),
        (lambda: cliff().run("unused", shard="4/3"), "shard: i/n needs"),
        (lambda: cliff().run(executor="here"), "executor: must be a distributed.Client"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(rl.ConfigError, match=message):
        make()


def test_working_state_counts_towards_memory(monkeypatch):
    study = cliff(env=rl.envs.RandomWalk(states=100_000), keep=[])
    plan = study.plan()
    assert plan.working_bytes > 100 * plan.result_bytes
    monkeypatch.setattr(limits, "usable_memory", lambda: plan.working_bytes)
    with pytest.raises(rl.ConfigError, match="of memory"):
        study.run()


def test_a_plan_matches_the_run_and_ignores_the_number_of_steps(tmp_path):
    study = cliff([0.1, 0.2], seeds=1500)
    plan = study.plan(tmp_path / "out")
    assert not (tmp_path / "out").exists()
    data = study.run(tmp_path / "out").data
    assert (plan.settings, plan.runs, plan.to_run, plan.compiles) == (2, 3000, 3000, 1)
    assert plan.blocks == len(list(tmp_path.glob("out/blocks/*")))
    assert plan.result_bytes == sum(variable.nbytes for variable in data.values())
    written = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    assert plan.disk_bytes == pytest.approx(written, rel=0.05)
    assert study.plan(tmp_path / "out").to_run == 0
    assert cliff([0.1, 0.2], seeds=1500, steps=2 * 10**9).plan() == plan


def test_metrics_from_an_iterator_reach_every_agent():
    agents = dict.fromkeys("ab", rl.agents.QLearning())
    study = cliff(agent=agents, metrics=iter(["regret"]))
    assert [len(study.design.groups[name][0].task.metrics) for name in agents] == [1, 1]
