"""The commands that read a stored study."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_tab.analysis import report as reports
from jaxrl_tab.analysis.plots import animations
from jaxrl_tab.analysis.stats.scores import as_score
from jaxrl_tab.cli.console import assignments, check_suffix, print_table
from jaxrl_tab.cli.folder import REPORT, TABLE
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.store.export import as_text
from jaxrl_tab.store.files import whole_file
from jaxrl_tab.study import Result, load
from jaxrl_tab.study_files import load_study
from jaxrl_tab.study_files.reading import allow_imports

_PRINTED_AT_EACH_END = 20
_PLACES = {"worst": 0, "best": -1}


def report(
    folder: Path, out: Path | None, score: str | None, diverged: float | None, across: str | None
) -> None:
    check_suffix(out := out or folder / REPORT, ".html", ".htm")
    allow_imports(Path.cwd())  # for a score given as module:function
    page = reports.page(folder, score, diverged, across)
    with whole_file(out) as file:
        file.write(page.encode())
    print(f"Wrote {out}")


def export(folder: Path, out: Path | None, budget: int | None) -> None:
    out = out or folder / TABLE
    suffix, result = check_suffix(out, ".csv", ".nc"), load(folder, budget)
    (result.to_csv if suffix == ".csv" else result.to_netcdf)(out)
    print(f"Wrote {out}")


def replay(
    folder: Path,
    labels: list[str],
    window: slice,
    episode: int | None,
    out: Path | None,
    study_name: str | None,
) -> None:
    suffix, setting = out and check_suffix(out, ".csv", ".gif"), assignments(labels)
    allow_imports(Path.cwd())
    result = load(folder)
    setting = {name: _label(result, name, text) for name, text in setting.items()}
    agent = setting.pop("agent", None)
    if setting.get("seed") in _PLACES:
        setting["seed"] = _ranked_seed(result, agent, setting)
    if study_name:
        seed = result.one_run(agent, **setting).seed.item()
        if (study := load_study(study_name, [seed])).plan(folder).to_run:
            raise ConfigError(f"--study: {folder} lacks some of {study_name}; run it first")
        result = study.run(folder)
    steps = result.replay(agent, step=window, **setting)
    if episode is not None:
        steps = animations.episode_of(steps, episode)
    if out is None:
        _print_steps(steps)
    elif suffix == ".csv":
        with whole_file(out) as file:
            _as_table(steps).to_csv(file, index=False, lineterminator="\n")
    else:
        env, _ = result.components(agent, **setting)
        (out := out.expanduser()).parent.mkdir(parents=True, exist_ok=True)
        animations.animation(env, steps).save(out, writer="pillow", dpi=70)
    print("The replay matches the stored run bit for bit.", *[f"Wrote {out}"] * bool(out))


def _label(result: Result, name: str, text: str) -> str:
    """The label that `text` is, or that a CSV spells so."""
    swept = [label for one in result.values() if name in one.coords for label in one[name].values]
    labels = [str(label) for label in (result if name == "agent" else swept)]
    return text if text in labels else next((one for one in labels if as_text(one) == text), text)


def _ranked_seed(result: Result, agent: str | None, setting: dict[str, str]) -> str:
    """The best or worst seed of a setting by the default score. One with no score is the worst."""
    runs = result.one_setting(agent, **{k: v for k, v in setting.items() if k != "seed"})
    scores = (score := as_score(runs, None)).of(runs)
    order = np.argsort((score.sign * scores).fillna(-np.inf).values, kind="stable")
    chosen = scores[order[_PLACES[setting["seed"]]]]
    print(f"The {setting['seed']} seed is {chosen.seed.item()}: {score.name} {chosen.item():.4g}.")
    return str(chosen.seed.item())


def _as_table(steps: xr.Dataset) -> pd.DataFrame:
    columns = {"step": steps.step.values}
    for name, variable in steps.data_vars.items():
        parts = variable.values.reshape(len(variable), -1).T
        single = variable.ndim == 1
        columns |= {str(name) if single else f"{name}_{i}": part for i, part in enumerate(parts)}
    return pd.DataFrame(columns)


def _print_steps(steps: xr.Dataset) -> None:
    def row(index: int) -> list[str]:
        step = steps.isel(step=index)
        end = "terminated" if step.terminated else "cut off" if step.truncated else ""
        return [*(_text(step[name].values) for name in header[:-1]), end]

    header = "step", "episode", "observation", "action", "reward", "next_observation", "end"
    count, edge = steps.sizes["step"], _PRINTED_AT_EACH_END
    if count <= 10 * edge:
        print_table(header, map(row, range(count)))
    else:
        print_table(header, [*map(row, range(edge)), ["…"], *map(row, range(-edge, 0))])
        print(f"Of {count:,} steps. See the rest with --first, --last, --episode or --out.")


def _text(value: np.ndarray) -> str:
    numbers = [f"{x:.4g}" if isinstance(x, float) else str(x) for x in value.ravel().tolist()]
    return " ".join(numbers if len(numbers) <= 4 else [*numbers[:4], "…"])
