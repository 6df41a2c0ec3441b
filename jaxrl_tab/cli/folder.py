"""The files that commands add to a study's folder."""

from pathlib import Path

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.store.folder import MANIFEST, SOURCE

FIGURE, RANKING, REPORT, TABLE = "figure.png", "ranking.csv", "report.html", "data.csv"


def check_free(folder: Path) -> None:
    """Refuse to begin a study where commands would write over files that are someone else's."""
    # In this order, since another process writes the manifest before any of these.
    taken = [name for name in (RANKING, FIGURE, SOURCE, REPORT, TABLE) if (folder / name).exists()]
    if taken and not (folder / MANIFEST).exists():
        raise ConfigError(
            f"--out: {folder} holds no study, and a study's files would replace its "
            f"{', '.join(taken)}; use another folder"
        )
