"""The five workloads through `Study`, beside both baselines."""

import importlib
import statistics

from scripts.benchmarks.harness import isolated, print_header, print_row, timed
from scripts.benchmarks.workloads import WORKLOADS

# The rate of gymnax + rlax does not depend on a run's length, and a whole workload takes minutes.
# So it is timed on short runs, and what it learns comes from a few whole ones.
SHORT_STEPS, FEW_RUNS = 512, 32


def measure(module, name):
    """Million steps a second, seconds to compile, and what was learned."""
    make_job, work = (
        importlib.import_module(f"scripts.benchmarks.{module}").make_job,
        WORKLOADS[name],
    )
    shortened = module == "gymnax_rlax" and name != "bandit"
    timed_work = work._replace(steps=SHORT_STEPS) if shortened else work
    timing = timed(make_job(name, timed_work), repeats=3)
    reward, episodes = (
        make_job(name, work._replace(runs=FEW_RUNS))() if shortened else timing.outcome
    )
    rate = work.runs * timed_work.steps / timing.seconds / 1e6
    return rate, timing.compile_seconds, learned(name, reward, episodes)


def learned(name, reward, episodes):
    """Reward a step on bandit and taxi-trace, and episodes elsewhere, from each run's totals."""
    if name in ("bandit", "taxi-trace"):
        return f"{reward.mean() / WORKLOADS[name].steps:.2f}"
    return f"{episodes.mean():.1f}"


def main():
    print_header(
        *("Workload", "Study", "gymnax + rlax", "Numba", "× gymnax + rlax", "× Numba"),
        *("Two cores, × one", "Compile, s"),
        *("Learned, ours", "Learned, gymnax + rlax", "Learned, Numba"),
    )
    against_numba = []
    for name in WORKLOADS:
        rates, compile_seconds, outcomes = zip(
            *(
                isolated("headline:measure", m, name)
                for m in ("ours", "gymnax_rlax", "numba_loops")
            ),
            strict=True,
        )
        ours, gymnax, numba = rates
        two_cores = isolated("headline:measure", "ours", name, cores=2)[0]
        against_numba.append(ours / numba)
        print_row(
            name,
            *(f"{rate:.3g}" for rate in rates),
            *(f"{ratio:.2f}" for ratio in (ours / gymnax, ours / numba, two_cores / ours)),
            f"{compile_seconds[0]:.1f}",
            *outcomes,
        )
    print("\nRates are million steps a second on one core. What is learned is reward a step on")
    print("bandit and taxi-trace, and episodes elsewhere.")
    print(f"Geometric mean against Numba: {statistics.geometric_mean(against_numba):.2f}")
