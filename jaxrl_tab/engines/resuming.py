"""Runs' states as rows of bytes to store, and as states that an engine goes on from."""

import math
from typing import Any

import jax
import numpy as np

from jaxrl_tab.core.digest import digest_of
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.engines.runs import KEPT_STATE, UNDER_WAY, Outcome
from jaxrl_tab.engines.stages import State, without_keys
from jaxrl_tab.loop.carry import Checkpoint

_HEADER_BYTES = 8


def packed_size(shapes: Any) -> int:
    """The bytes that one run's tree of these `shapes` takes."""
    return _HEADER_BYTES + sum(map(_bytes, jax.tree.leaves(shapes)))


def packed(trees: Any) -> np.ndarray:
    """A tree of `[run, ...]` arrays as `[run, byte]`. A header says how to read each row."""
    leaves = jax.tree.leaves(trees)
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), trees)
    header = np.broadcast_to(_header(shapes), (len(leaves[0]), _HEADER_BYTES))
    rows = [np.ascontiguousarray(x).reshape(len(x), math.prod(x.shape[1:])) for x in leaves]
    return np.concatenate([header, *(x.view(np.uint8) for x in rows)], axis=1)


def unpacked(rows: np.ndarray, shapes: Any) -> Any:
    """The reverse of `packed`, given the `shapes` of one run's tree. Rows may have padding."""
    if (rows[:, :_HEADER_BYTES] != _header(shapes)).any():
        raise ConfigError(
            "keep: the stored state has another form than these runs', as a release of jaxrl_tab "
            "or your code has changed it, so they cannot go on from it; use another folder"
        )
    leaves, structure = jax.tree.flatten(shapes)
    ends = _HEADER_BYTES + np.cumsum([*map(_bytes, leaves)])
    parts = (
        rows[:, end - _bytes(like) : end].copy() for like, end in zip(leaves, ends, strict=True)
    )
    arrays = [
        part.view(like.dtype).reshape(len(rows), *like.shape)
        for part, like in zip(parts, leaves, strict=True)
    ]
    return jax.tree.unflatten(structure, arrays)


def resumed(earlier: Outcome | None, fresh: State, kept: Checkpoint | None) -> State | None:
    """The states that some runs go on from, given the shapes of a `fresh` one and a `kept` one.

    Parts that begin afresh are left as shapes.
    """
    if earlier is None:
        return None
    if UNDER_WAY in earlier:
        return unpacked(earlier[UNDER_WAY], jax.eval_shape(without_keys, fresh))
    checkpoint: Checkpoint = unpacked(earlier[KEPT_STATE], kept)
    shapes = fresh.carry.record.curves
    curves = {name: lengthened(earlier[name], like) for name, like in shapes.items()}
    carry = checkpoint.with_longer_curves(fresh.carry, curves)
    return fresh._replace(step=checkpoint.ending.steps, carry=carry)


def lengthened(curves: Any, like: Any) -> Any:
    """Some runs' `[run, bin, ...]` curves with room for more bins, and less any padding."""
    gap = np.nan if like.dtype.kind == "f" else 0
    longer = np.full((len(curves), *like.shape), gap, like.dtype)
    longer[:, : curves.shape[1]] = curves[:, :, *map(slice, like.shape[1:])]
    return longer


def _bytes(like: Any) -> int:
    return math.prod(like.shape) * like.dtype.itemsize


def _header(shapes: Any) -> np.ndarray:
    leaves = jax.tree.leaves_with_path(shapes)
    form = [(jax.tree_util.keystr(path), x.shape, x.dtype.str) for path, x in leaves]
    return np.frombuffer(bytes.fromhex(digest_of(repr(form))), np.uint8)
