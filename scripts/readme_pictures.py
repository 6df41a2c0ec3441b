"""Redraw the README's pictures: its example's figure, and the speeds in docs/performance.md."""

import contextlib
import re
from pathlib import Path

from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
CONTENDERS = {  # by their columns in the table
    "gymnax + rlax": ("JAX with gymnax + rlax", "#b0b0b0"),
    "Numba": ("Hand-written Numba", "#6f6f6f"),
    "Study": ("jaxrl_tab", "tab:blue"),
}
WORKLOADS = {
    "bandit": "10-armed\ntestbed",
    "cliff-q": "Q-learning,\ncliff",
    "taxi-trace": "SARSA(λ),\nTaxi",
    "car-8": "SARSA(λ), mountain car,\n8 tilings",
    "car-16": "SARSA(λ), mountain car,\n16 tilings",
}


def run_example():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    with contextlib.chdir(IMAGES):
        exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], {})


def measured_rates():
    """Million steps a second, by workload and then by contender."""
    page = (ROOT / "docs" / "performance.md").read_text(encoding="utf-8")
    table = re.search(r"^\| Workload \| Study \|.*?\n\n", page, re.MULTILINE | re.DOTALL)[0]
    header, _, *rows = (line.strip("| ").split(" | ") for line in table.strip().splitlines())
    return {row[0]: {name: float(row[header.index(name)]) for name in CONTENDERS} for row in rows}


def draw_speeds():
    rates = measured_rates()
    figure = Figure(figsize=(12, 2.4), layout="constrained")
    for axes, (workload, title) in zip(figure.subplots(1, 5), WORKLOADS.items(), strict=True):
        own = rates[workload]
        for place, (name, (label, color)) in enumerate(CONTENDERS.items()):
            axes.bar_label(axes.bar(place, own[name], color=color, label=label), fmt="%.3g")
        axes.set(xticks=[], yticks=[], ylim=(0, 1.15 * max(own.values())))
        axes.set_xlabel(title)
        axes.spines[["left", "right", "top"]].set_visible(False)
    legend = {"title": "Million steps a second on one core", "ncols": 3, "frameon": False}
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", **legend)
    figure.savefig(IMAGES / "speed.png")


if __name__ == "__main__":
    run_example()
    draw_speeds()
