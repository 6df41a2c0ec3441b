"""Print Markdown tables of speed and memory. The machine should be otherwise idle."""

import argparse
import importlib
import importlib.metadata
import os
import platform

SECTIONS = {
    "headline": "the five workloads, beside gymnax + rlax and Numba",
    "gpu": "the five workloads on a GPU, beside hand-written CUDA, gymnax + rlax and XLA",
    "toolbox": "Monte Carlo against TD(0), and value iteration on a million states",
    "agents": "every tabular agent at two sizes, beside plain JAX",
    "methods": "exploration, batch, planning, step-size, bandit and continuous methods, likewise",
    "parts": "every kind of features and every metric at two sizes",
    "solvers": "every solver, and value iteration beside pymdptoolbox and mdpax",
    "interfaces": "each family through run, Study and the command line",
    "experiments": "continuing, recording, evaluating, searching and showing, at two sizes",
    "sweeps": "a sweep over an environment's number beside one over an agent's",
    "latency": "help, a first result, and statistics on 100,000 runs",
    "gp": "GPTD and the octopus arm, beside NumPy",
    "gp_tasks": "what GPTD learns on mountain car, the maze and the arm",
    "memory": "peak memory of a million runs",
}

parser = argparse.ArgumentParser(
    prog="scripts/benchmark",
    description=__doc__,
    epilog="\n".join(f"{name:10} {summary}" for name, summary in SECTIONS.items()),
    formatter_class=argparse.RawDescriptionHelpFormatter,
)
parser.add_argument("sections", nargs="*", metavar="SECTION", help="by default, headline")
sections = parser.parse_args().sections or ["headline"]
if strays := set(sections) - set(SECTIONS):
    parser.error(f"unknown section {min(strays)!r}; choose from {', '.join(SECTIONS)}")
jax_version = importlib.metadata.version("jax")
print(f"JAX {jax_version}, Python {platform.python_version()}, {os.cpu_count()} cores")
for section in sections:
    print(f"\n## {section}: {SECTIONS[section]}\n", flush=True)
    importlib.import_module(f"scripts.benchmarks.{section}").main()
