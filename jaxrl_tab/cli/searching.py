"""The `search` command."""

import shlex
from pathlib import Path
from typing import Any

from jaxrl_tab.analysis.search import successive_halving
from jaxrl_tab.analysis.stats.settings import describe
from jaxrl_tab.cli.folder import check_free
from jaxrl_tab.cli.study_file import load_with_text
from jaxrl_tab.store.folder import Store


def search(name: str, out: Path, seeds: int | None, **options: Any) -> None:
    study, text = load_with_text(name, seeds)
    check_free(out := out.expanduser())
    found = successive_halving(study, out, **options)
    given = {"out": out, "seeds": seeds} | options
    flags = [
        word for key, value in given.items() if value is not None for word in (f"--{key}", value)
    ]
    command = shlex.join(["jaxrl-tab", "search", name, *map(str, flags)])
    Store(out, study.budget.total).note_source(command, text, study.runs)
    print(found.rungs.to_string(index=False))
    print(f"\nThe search takes {found.share:.0%} of the whole study's {study.budget.unit}s.")
    for best in found.best.values() if isinstance(found.best, dict) else [found.best]:
        print(
            f"Best: {best.agent} {describe(best.setting)}. On seeds that took no part in the "
            f"search, its {best.scored_by.name} is {best.score:.4g} "
            f"({best.low:.4g} to {best.high:.4g})."
        )
