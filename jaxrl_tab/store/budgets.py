"""Whether a folder's runs can take another budget."""

import numpy as np

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.store.folder import Store
from jaxrl_tab.store.manifest import Manifest
from jaxrl_tab.store.merging import refuse_differences


def check_budget(store: Store, asked: Manifest) -> None:
    """Refuse a study that differs from the folder's others in more than its number of bins."""
    budget = asked.budget
    for other in store.other_manifests():
        stored = other.budget
        there, here = ({f"{one.unit}s": one.total} for one in (stored, budget))
        with store.refusing_conflicts():
            if stored.unit != budget.unit:
                refuse_differences(there, here)
            if not all("state" in layout.fixed["keep"] for layout in other.layouts.values()):
                refuse_differences(
                    there, here, advice='only runs made with keep=["state"] can go on'
                )
            layouts = {name: layout.with_budget(stored) for name, layout in asked.layouts.items()}
            other.extended(asked._replace(layouts=layouts))
        shared = min(stored.bins, budget.bins)
        if not np.array_equal(stored.edges[:shared], budget.edges[:shared]):
            raise ConfigError(
                f"bins: {store.folder} holds {stored.total:,} {stored.unit}s in {stored.bins:,} "
                f"bins, which must stay as they are; give {_nearest(stored, budget)}"
            )


def _nearest(stored: Budget, asked: Budget) -> str:
    """The budget nearest to the one `asked` that only adds bins to those `stored`."""
    width = stored.total // stored.bins
    more = max(round((asked.total - stored.total) / width), 1 - stored.bins)
    total, bins = stored.total + more * width, f"bins={stored.bins + more}"
    return bins if total == asked.total else f"{stored.unit}s={total} and {bins}"
