"""Peak memory of a million stored runs on the cliff, and of the same with ten times the steps."""

import tempfile
import time

from scripts.benchmarks.harness import isolated, peak_megabytes, print_header, print_row

RUNS, STEPS = 10**6, 1000


def measure(runs, steps):
    """The result's bytes, this process's peak bytes, and the seconds taken."""
    import jaxrl_tab as rl

    agent = rl.agents.QLearning(alpha=rl.sweep([0.1 * tenth for tenth in range(1, 11)]))
    study = rl.Study(rl.envs.CliffWalking(), agent, seeds=runs // 10, steps=steps)
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        data = study.run(folder, progress=False).data
    seconds = time.perf_counter() - began
    peak = 1e6 * peak_megabytes()
    if not data.reward.max(skipna=False) <= -1:  # every step costs, and a run not done is NaN
        raise SystemExit("some runs are missing or wrong")
    return data.nbytes, peak, seconds


def main():
    print_header("Runs", "Steps", "Result, GB", "Peak, GB", "Twice the result + 1 GB", "Seconds")
    for steps in (STEPS, 10 * STEPS):
        result, peak, seconds = isolated("memory:measure", RUNS, steps, cores=2)
        sizes = (f"{size / 1e9:.2f}" for size in (result, peak, 2 * result + 1e9))
        print_row(f"{RUNS:,}", f"{steps:,}", *sizes, f"{seconds:.0f}")
