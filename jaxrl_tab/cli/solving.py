"""The `solve` command."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxrl_tab import planning
from jaxrl_tab.analysis.plots import maps, world_plots
from jaxrl_tab.cli.console import assignments, check_suffix, print_table
from jaxrl_tab.cli.study_file import load_environment
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.random import Purpose, streams, with_key
from jaxrl_tab.store.files import whole_file

_ARROWS = np.array([list("↖↑↗"), list("←·→"), list("↙↓↘")])
_MOST_COLUMNS, _MOST_STATES = 40, 1000


def solve(world: str, fields: list[str], out: Path | None, seed: int) -> None:
    suffix = out and check_suffix(out, ".png", ".svg", ".pdf")
    env = load_environment(world, assignments(fields))
    env = with_key(env.draw, tuple(streams(jax.random.key(seed))[Purpose.DRAW]))
    model, solution = world_plots.model_of(env), planning.value_iteration(env)
    start = solution.values[model.start_states] @ model.start_probability
    terminal, grid = np.asarray(model.terminal), maps.grid_of(env)
    print(
        f"{type(env).__name__} (states: {model.num_states:,}, actions: {model.num_actions:,}, "
        f"gamma: {env.gamma:g})\n"
    )
    shown = _actions_shown(env.gamma, solution)
    if grid is not None and grid.cells.shape[1] <= _MOST_COLUMNS and len(terminal) <= _MOST_STATES:
        _print_on_grid(grid, solution.values, shown, terminal)
    else:
        _print_by_state(solution.values, shown, terminal)
    if out and suffix:
        figure: Any = world_plots.values(env, solution).figure
        with whole_file(out) as file:
            figure.savefig(file, format=suffix[1:], dpi=150, bbox_inches="tight")
        print(f"Wrote {out}")
    if not solution.converged:
        finite = np.isfinite(np.asarray(solution.values)).all()
        cause = "did not converge" if finite else "are not all finite"
        raise ConfigError(f"the values {cause}; if some states never end, set gamma below 1")
    print(
        f"Value of the start: {start:.6g}. Values are within {solution.error_bound:.1e} of the "
        f"truth (sweeps: {solution.iterations:,})."
    )


def _actions_shown(gamma: float, solution: planning.Solution) -> dict[str, np.ndarray]:
    """`[state, action]` masks by title. At γ = 1, some choices among ties never end an episode."""
    optimal = np.asarray(solution.optimal_actions)
    shown = {"optimal actions": optimal}
    if gamma == 1 and (optimal.sum(1) > 1).any():
        shown["action to take"] = np.arange(optimal.shape[1]) == solution.actions[:, None]
    return shown


def _print_on_grid(
    grid: Any, values: Any, shown: dict[str, np.ndarray], terminal: np.ndarray
) -> None:
    arrows = _ARROWS[*(grid.moves.T + 1)]
    panels = {"values": [f"{value:.4g}" for value in values]}
    panels |= {title: ["".join(arrows[row]) for row in mask] for title, mask in shown.items()}
    for title, texts in panels.items():
        cells = np.where(terminal, grid.cells.ravel(), texts).reshape(grid.cells.shape)
        width = max(map(len, cells.ravel()))
        rows = (" ".join(cell.rjust(width) for cell in row) for row in cells)
        print(title.capitalize(), *rows, "", sep="\n")


def _print_by_state(values: Any, shown: dict[str, np.ndarray], terminal: np.ndarray) -> None:
    states = np.flatnonzero(~terminal)
    rows = [
        (
            state,
            f"{values[state]:.6g}",
            *(", ".join(map(str, np.flatnonzero(mask[state]))) for mask in shown.values()),
        )
        for state in states[:_MOST_STATES]
    ]
    print_table(("state", "value", *shown), rows)
    print(f"and {len(states) - len(rows):,} more states\n" if len(states) > len(rows) else "")
