"""The one error that bad input raises."""

import difflib
from collections.abc import Iterable


class ConfigError(ValueError):
    """A setting, a model or a study file is wrong. The message names the field and the cause."""


def unknown(what: str, name: object, known: Iterable[str]) -> ConfigError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    by_lower_case = {option.lower(): option for option in known}
    near = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[near[0]]!r}?" if near else ""
    choices = ", ".join(by_lower_case.values()) or "(there are none)"
    return ConfigError(f"unknown {what} {name!r}.{hint} Choose from: {choices}")
