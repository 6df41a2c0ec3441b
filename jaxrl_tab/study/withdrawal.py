"""Taking back a request for runs that were never meant."""

import shutil
import uuid
from pathlib import Path

import numpy as np

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.store.folder import SOURCE, Store, read_manifest
from jaxrl_tab.store.manifest import Code, Manifest
from jaxrl_tab.study.loading import is_finished, read_folder, store_of
from jaxrl_tab.study.result import Result


def withdraw(folder: str | Path, budget: int | None = None) -> Result:
    """Undo the last request that added runs to an unfinished folder, such as a mistyped sweep.

    The seeds, settings, agents or longer budget that it added are removed, with those of their runs
    that are done. Stop any process that is running in the folder first.

    Args:
        folder: The study's folder.
        budget: The request's steps or episodes. It is needed only if runs of several budgets are
            unfinished, as after a search.

    Returns:
        The runs that remain.
    """
    store = store_of(folder, _unfinished_budget(folder) if budget is None else budget)
    now = store.manifest()
    if (path := store.earlier_manifest()) is None and store.home == store.folder:
        raise ConfigError(f"{folder}: holds only its first request; to be rid of that, delete it")
    if is_finished(store):
        raise ConfigError(f"{folder}: all its runs are done, so there is nothing to withdraw")
    if path is None:
        _remove_budget(store)
    else:
        _go_back(store, now, path)
    if not (result := read_folder(store := Store(folder))).missing:
        store.save_data(result)
    return result


def _unfinished_budget(folder: str | Path) -> int | None:
    totals = [one.total for one in Store(folder).budgets()]
    unfinished = [
        total for total in totals if len(totals) > 1 and not is_finished(Store(folder, total))
    ]
    if len(unfinished) > 1:
        listed = " and ".join(f"{total:,}" for total in unfinished)
        raise ConfigError(
            f"budget: {folder} has unfinished runs of {listed}; say which was not meant"
        )
    return next(iter(unfinished), None)


def _remove_budget(store: Store) -> None:
    if store.is_longest():
        store.drop_data()
    # In one step, so that a withdrawal which is cut short leaves no half of it.
    shutil.rmtree(store.home.rename(store.home.with_name(f".{uuid.uuid4().hex}")))


def _go_back(store: Store, now: Manifest, path: Path) -> None:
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
        (store.home / SOURCE).unlink()


def _of_settings(code: Code, keys: np.ndarray) -> Code:
    witnesses = {key: digest for key, digest in code.witnesses.items() if int(key, 16) in keys}
    return code._replace(witnesses=witnesses)
