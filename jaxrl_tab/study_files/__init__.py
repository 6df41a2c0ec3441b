"""Study files: TOML that says what `Study(...)` would, and the ready-made ones."""

from jaxrl_tab.study_files.reading import load_study

__all__ = ["load_study"]
