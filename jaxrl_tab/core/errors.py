"""The one error that bad input raises."""

import difflib
from collections.abc import Iterable

_MOST_LISTED = 100


class ConfigError(ValueError):
    """The error for a wrong setting, model or study file. It is a kind of `ValueError`.

    Its message names the field and the cause. In a component of your own, raise
    `self.error(field, cause)` to get the same form.

    Examples:
        >>> import jaxrl_tab as rl
        >>> try:
        ...     rl.policies.EpsilonGreedy(epsilon=1.5)
        ... except rl.ConfigError as error:
        ...     print(error)
        EpsilonGreedy.epsilon: must be a number, at least 0 and at most 1; got 1.5
    """


def unknown(what: str, name: object, known: Iterable[str]) -> ConfigError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    by_lower_case = {option.lower(): option for option in known}
    near = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[near[0]]!r}?" if near else ""
    if len(by_lower_case) > _MOST_LISTED:
        nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=8, cutoff=0)
        choices = ", ".join(by_lower_case[option] for option in nearest)
        return ConfigError(f"unknown {what} {name!r}.{hint} The nearest are: {choices}")
    choices = ", ".join(by_lower_case.values()) or "(there are none)"
    return ConfigError(f"unknown {what} {name!r}.{hint} Choose from: {choices}")
