"""From flat lists of outcomes, which importers read, to the arrays of a `FiniteMDP`."""

from collections.abc import Callable

import numpy as np

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.envs.mdp import SUM_TOLERANCE

type Place = Callable[[int, int], str]
"""Names a state and an action as the caller's own input does."""

# A large model is refused if nearly all of it would be padding.
_LARGE, _MOST_PADDING = 2**26, 16


def padded(counts: np.ndarray, place: Place, **columns: np.ndarray) -> dict[str, np.ndarray]:
    """Each column as a `[state, action, outcome]` array, padded with 0.

    `counts` has the number of outcomes of each `[state, action]`, and the columns list the outcomes
    in that order. They include `probability` and `reward`, which are checked.
    """
    longest = max(int(counts.max()), 1)
    if counts.size * longest > max(_LARGE, _MOST_PADDING * int(counts.sum())):
        raise ConfigError(
            f"{place(*np.argwhere(counts == longest)[0].tolist())} has {longest:,} outcomes, and "
            f"all {counts.size:,} pairs of a state and an action would be padded to as many"
        )
    is_listed = np.arange(longest) < counts[..., None]
    tables = {name: np.zeros(is_listed.shape, column.dtype) for name, column in columns.items()}
    for name, column in columns.items():
        tables[name][is_listed] = column

    def refuse(faults: np.ndarray, cause: str, values: np.ndarray) -> None:
        if faults.any():
            where = np.argwhere(faults)[0].tolist()
            raise ConfigError(f"{place(*where[:2])}: {cause}; got {values[*where]:g}")

    probability, reward = tables["probability"], tables["reward"]
    sums = probability.sum(-1)
    refuse(~(probability >= 0), "a probability must be at least 0", probability)
    refuse((abs(sums - 1) > SUM_TOLERANCE) & (counts > 0), "the probabilities must sum to 1", sums)
    refuse(~np.isfinite(reward) & (probability > 0), "the reward must be finite", reward)
    return tables
