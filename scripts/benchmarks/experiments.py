"""Each part of a whole experiment, small and large, beside the plain study or run."""

import shutil
import tempfile
import warnings
from pathlib import Path

from scripts.benchmarks.harness import isolated, print_header, print_row, timed

SIZES = {"small": (7, 32, 4000), "large": (30, 256, 80_000)}  # a grid's side, seeds and steps


def parts(size, scratch):
    """By name, a job and the one to compare it with."""
    import jax
    import numpy as np

    import jaxrl_tab as rl
    from jaxrl_tab.study.execution.checkpoints import Checkpoints
    from scripts.benchmarks.tasks import grid

    side, seeds, steps = SIZES[size]
    env, key, learner = grid(side), jax.random.key(0), rl.agents.QLearning()

    def study(env=env, agent=learner, **options):
        defaults = {"seeds": seeds, "steps": steps, "bins": 8, "metrics": []}
        return rl.Study(env, agent, **defaults | options)

    def stored(study, like=None, seconds_apart=Checkpoints.seconds_apart):
        def job():
            Checkpoints.seconds_apart = seconds_apart
            folder = Path(tempfile.mkdtemp(dir=scratch)) / "study"
            study.run(shutil.copytree(like, folder) if like else folder)

        return job

    def one(**options):
        return jax.block_until_ready(rl.run(env, learner, key, steps=10 * steps, **options))

    plain, earlier = study().run, one()
    yield "`after=`, beside a fresh run", lambda: one(after=earlier), one
    for unit, total in ("steps", steps), ("episodes", steps // 100):
        half = study(**{"steps": None, unit: total}, keep=["state"])
        whole = study(**{"steps": None, unit: 2 * total}, bins=16, keep=["state"])
        half.run(scratch / unit)
        name = f"Twice the {unit}, beside the first half"
        yield name, stored(whole, scratch / unit), stored(half)
    yield "A checkpoint after every call, beside none", stored(study(), None, 0), stored(study())
    result = study(keep=["weights"]).run()
    transfer = learner.replace(initial_weights=result.data.weights)
    yield "Weights for each seed", study(agent=transfer).run, plain
    for name in ("value_table", "visit_counts", "evaluation_return"):
        yield f"`{name}`", study(metrics=[name]).run, plain
    regret = study(metrics=["regret"]).run
    yield "`cumulative_regret`, beside `regret`", study(metrics=["cumulative_regret"]).run, regret
    switching = rl.envs.Switching([env, env.replace(slip=0.3)], at=[steps // 2])
    yield "`Switching`", study(switching).run, plain
    pushing = rl.agents.TD(features=rl.features.TileCoding(), policy=push_along)
    car = [
        study(rl.envs.MountainCar(), pushing, metrics=metrics).run
        for metrics in (["sampled_value_error"], [])
    ]
    yield "`sampled_value_error`", *car
    yield "A replay, beside its one run", lambda: result.replay(seed=0), study(seeds=1).run
    policy = rl.learned_policy(env, learner, earlier, rl.policies.EpsilonGreedy())
    yield (
        "`collect` with a learned policy, beside a run",
        lambda: jax.block_until_ready(rl.collect(env, policy, key, steps=10 * steps)),
        one,
    )
    sweep = study(agent=learner.replace(alpha=rl.log_sweep(0.01, 1, 32)))
    yield "Successive halving, beside the grid", lambda: rl.successive_halving(sweep), sweep.run

    # Statistics cost by the number of runs, so these are brief, on a grid that they can learn.
    tasks = grid(4).replace(slip=rl.sweep(list(np.linspace(0, 0.3, side))))
    score = "step_weighted_return"
    swept = study(tasks, sweep.agents["QLearning"], steps=400).run()
    yield (
        "`best` across tasks, beside `rank`",
        lambda: rl.stats.best(swept, score, across="env"),
        lambda: rl.stats.rank(swept, score),
    )
    scores, ranking = rl.stats.best_scores(swept, score), rl.stats.rank(swept, score)
    yield "`aggregate`", lambda: rl.stats.aggregate(scores), None
    yield "`performance_profile`", lambda: rl.stats.performance_profile(scores), None
    on_one_task = rl.stats.area_under_curve(swept.data.isel(slip=0), score)
    yield "`compare_all`", lambda: rl.stats.compare_all(on_one_task, over="alpha"), None
    yield "`learning_curves`", lambda: rl.plot.learning_curves(swept, score), None
    yield "`to_latex`", lambda: rl.stats.to_latex(ranking), None
    yield "A result in a notebook", swept._repr_html_, None


def push_along(observation):
    return 2 * (observation[1] > 0)


def measure(size):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        return {
            name: [job and timed(job, repeats=1).seconds for job in jobs]
            for name, *jobs in parts(size, Path(scratch))
        }


def main():
    print_header("Part", "Small, ms", "× the other", "Large, ms", "× the other")
    small, large = (isolated("experiments:measure", size) for size in SIZES)
    for name in small:
        cells = [
            (f"{own * 1e3:,.0f}", f"{own / other:.2f}" if other else "")
            for own, other in (small[name], large[name])
        ]
        print_row(name, *cells[0], *cells[1])
