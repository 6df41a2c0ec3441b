"""Ready-made studies: each `*.toml` file here, described by its first comment line."""

from pathlib import Path


def ready_made() -> dict[str, Path]:
    """The study files by name."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def description(path: Path) -> str:
    """A study file's first comment line."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return next((line.lstrip("# ") for line in lines if line.startswith("#")), "")
