"""The `search` command."""

from pathlib import Path
from typing import Any

from jaxrl_tab.analysis.search import successive_halving
from jaxrl_tab.analysis.stats.settings import describe
from jaxrl_tab.cli.folder import check_free
from jaxrl_tab.study_files import load_study


def search(name: str, out: Path, seeds: int | None, **options: Any) -> None:
    study = load_study(name, seeds)
    check_free(out := out.expanduser())
    found = successive_halving(study, out, **options)
    print(found.rungs.to_string(index=False))
    print(f"\nThe search takes {found.share:.0%} of the whole study's {study.budget.unit}s.")
    for best in found.best.values() if isinstance(found.best, dict) else [found.best]:
        print(
            f"Best: {best.agent} {describe(best.setting)}. On seeds that took no part in the "
            f"search, its {best.scored_by.name} is {best.score:.4g} "
            f"({best.low:.4g} to {best.high:.4g})."
        )
