"""How long users wait for help, for a first result, and for statistics."""

import tempfile
import time
from pathlib import Path

from scripts.benchmarks.harness import isolated, print_header, print_row
from scripts.benchmarks.interfaces import command_seconds

SMALL_STUDY = """
seeds = 30
steps = 2000
env = { name = "CliffWalking" }
agent = { name = "QLearning", alpha = [0.1, 0.3, 0.5] }
"""


def analysis_seconds():
    import jaxrl_tab as rl

    agent = rl.agents.QLearning(alpha=rl.sweep([n / 100 for n in range(1, 101)]))
    result = rl.Study(rl.envs.CliffWalking(), agent, seeds=1000, steps=100).run(progress=False)
    jobs = {
        "rank": lambda: rl.stats.rank(result),
        "rank, by bootstrap": lambda: rl.stats.rank(result, method="bootstrap"),
        "best": lambda: rl.stats.best(result),
        "overview figure": lambda: rl.plot.overview(result).canvas.draw(),
    }
    seconds = {}
    for name, job in jobs.items():
        start = time.perf_counter()
        job()
        seconds[f"100,000 runs: {name}"] = time.perf_counter() - start
    return seconds


def main():
    print_header("Job", "Seconds")
    print_row("`jaxrl-tab --help`", f"{min(command_seconds('--help') for _ in range(3)):.2f}")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "small.toml")).write_text(SMALL_STUDY)
        cold = min(command_seconds("run", str(path), "--out", f"{folder}/{n}") for n in range(3))
    print_row("`jaxrl-tab run`, 90 cliff runs, with its figure", f"{cold:.1f}")
    for name, seconds in isolated("latency:analysis_seconds", cores=2).items():
        print_row(name, f"{seconds:.1f}")
