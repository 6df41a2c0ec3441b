"""Each family through `run`, `Study` and the command line, by steps and by episodes."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scripts.benchmarks.harness import isolated, peak_megabytes, print_header, print_row, timed

RUNS = (1, 100, 10_000)
BUDGETS = ("steps = 500", "episodes = 10")  # episodes last at most 50 steps


def command_seconds(*arguments):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "jaxrl_tab.cli", *arguments], check=True, capture_output=True
    )
    return time.perf_counter() - start


def measure(family, budget):
    import jax

    import jaxrl_tab as rl
    from jaxrl_tab.study_files import load_study
    from scripts.benchmarks.families import study_file

    by_run, by_study, by_command = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        for runs in RUNS:
            path = Path(folder, f"{runs}.toml")
            path.write_text(study_file(family, budget, runs))
            study, keys = load_study(str(path)), jax.random.split(jax.random.key(0), runs)
            by_study.append(timed(lambda study=study: study.run(progress=False), repeats=1))
            (agent,), length = study.agents.values(), {f"{study.budget.unit}s": study.budget.total}

            def one(key, study=study, agent=agent, length=length):
                return rl.run(study.env, agent, key, bins=10, **length).metrics

            job, keys = (one, keys[0]) if runs == 1 else (jax.vmap(one), keys)
            by_run.append(timed(lambda job=job, keys=keys: jax.device_get(job(keys)), repeats=1))
            by_command.append(command_seconds("run", str(path), "--out", str(path.with_suffix(""))))
    return by_run, by_study, by_command, peak_megabytes()


def families():
    from scripts.benchmarks.families import FAMILIES

    return list(FAMILIES)


def main():
    print_header(
        *("Family", "Budget"),
        *(f"`run` × {runs:,}, ms" for runs in RUNS),
        *(f"`Study` × {runs:,}, ms" for runs in RUNS),
        *(f"Command × {runs:,}, s" for runs in RUNS),
        *("Compile, s", "Peak, MB"),
    )
    for family in isolated("interfaces:families"):
        for budget in BUDGETS:
            by_run, by_study, by_command, peak = isolated(
                "interfaces:measure", family, budget, cores=2
            )
            print_row(
                family,
                budget,
                *(f"{1e3 * timing.seconds:,.0f}" for timing in (*by_run, *by_study)),
                *(f"{seconds:.1f}" for seconds in by_command),
                f"{by_study[0].compile_seconds:.1f}",
                f"{peak:.0f}",
            )
    print("\nOn two cores. Only the command includes starting Python, compiling and drawing.")
