"""The rows that a reading was made from, kept so that a write need not fetch them again."""

import dataclasses
import functools
from typing import Any

import jax

from jaxrl_tab.weights.plain import Reading


@functools.partial(
    jax.tree_util.register_dataclass,
    data_fields=["rows"],
    meta_fields=[],
    drop_fields=["source", "values"],
)
@dataclasses.dataclass(frozen=True)
class Cache:
    """Some `rows` of the weights `source`, and the `values` that they sum to.

    Weights never change in place, so the rows are current for that very object. JAX drops the last
    two fields when it rebuilds a pytree, and the rows are then fetched again.
    """

    rows: Any
    source: Any = None
    values: Any = None


def current(weights: Any, reading: Reading) -> Cache:
    """The rows of `weights` for the features of any `reading`. This is decided while tracing."""
    is_current = isinstance(reading.cache, Cache) and reading.cache.source is weights
    return (reading if is_current else weights.read(reading.active)).cache
