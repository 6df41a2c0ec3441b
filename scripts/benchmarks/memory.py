"""Peak memory of a million stored runs on the cliff, and of the same with ten times the steps."""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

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
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if not data.reward.max(skipna=False) <= -1:  # every step costs, and a run not done is NaN
        raise SystemExit("some runs are missing or wrong")
    return data.nbytes, peak * (1 if sys.platform == "darwin" else 1024), seconds


def main(runs=RUNS):
    print("| Runs | Steps | Result, GB | Peak, GB | Twice the result + 1 GB | Seconds |")
    print("|---:|---:|---:|---:|---:|---:|")
    for steps in (STEPS, 10 * STEPS):
        # A process for each, since a peak never falls.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            result, peak, seconds = process.submit(measure, runs, steps).result()
        sizes = " | ".join(f"{size / 1e9:.2f}" for size in (result, peak, 2 * result + 1e9))
        print(f"| {runs:,} | {steps:,} | {sizes} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
