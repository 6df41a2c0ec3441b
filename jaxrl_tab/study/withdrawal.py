"""Taking back a request for runs that were never meant."""

from pathlib import Path

import numpy as np

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.study.loading import read_folder
from jaxrl_tab.study.manifest import Code, Manifest
from jaxrl_tab.study.outcomes import Outcomes
from jaxrl_tab.study.result import Result
from jaxrl_tab.study.store import SOURCE, Store, read_manifest


def withdraw(folder: str | Path) -> Result:
    """Undo the last request that added runs to an unfinished `folder`, and give what remains.

    The seeds, settings and agents that it added are removed, with those of their runs that are
    done. Stop any process that is running in the folder first.
    """
    store = Store(folder)
    now = store.manifest()
    if (path := store.earlier_manifest()) is None:
        raise ConfigError(f"{folder}: holds only its first request; to be rid of that, delete it")
    if _is_finished(Store(folder), now):
        raise ConfigError(f"{folder}: all its runs are done, so there is nothing to withdraw")
    earlier = read_manifest(path)
    keys = {agent: layout.keys() for agent, layout in earlier.layouts.items()}
    # Blocks go first, so that a withdrawal which is cut short can be repeated.
    for place, block in store.blocks():
        layout = earlier.layouts.get(block.agent)
        kept = np.isin(block.seeds, layout.seeds if layout else [])
        if not kept.any() or not (kept := kept & np.isin(block.keys, keys[block.agent])).any():
            place.unlink()
        elif not kept.all():
            block.only(kept).write(place)
    code = {agent: _of_settings(now.code[agent], keys[agent]) for agent in keys}
    store.record(earlier._replace(code=code), now, has_work=True)
    path.unlink()
    if (source := store.source()) and source["runs"] > earlier.runs:
        (store.folder / SOURCE).unlink()
    if not (result := read_folder(Store(folder))).missing:
        store.save_data(result)
    return result


def _is_finished(store: Store, manifest: Manifest) -> bool:
    """Found with no room for the curves, since a mistaken request may be too large to load."""
    layouts = manifest.layouts.items()
    outcomes = {agent: Outcomes(layout._replace(variables={})) for agent, layout in layouts}
    for _, block in store.blocks():
        if block.agent in outcomes:
            outcomes[block.agent].put_stored(block.keys, block.seeds, {})
    return all(found.finished.all() for found in outcomes.values())


def _of_settings(code: Code, keys: np.ndarray) -> Code:
    witnesses = {key: digest for key, digest in code.witnesses.items() if int(key, 16) in keys}
    return code._replace(witnesses=witnesses)
