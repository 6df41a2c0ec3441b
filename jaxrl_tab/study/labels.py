"""Readable labels for swept values."""

import collections
import dataclasses
import zlib
from typing import Any

import jax
import numpy as np

from jaxrl_tab.core.component import Component
from jaxrl_tab.core.parts import Parts
from jaxrl_tab.core.sweep import Sweep

_LONGEST = 40
_PLAIN = (int, float, str, type(None))


def labels_for(sweep: Sweep) -> list[Any]:
    """The sweep's own labels, or its numbers, or a short text for each value."""
    given = sweep.values if sweep.labels is None else sweep.labels
    if all(isinstance(item, Parts) and len(item) == 1 for item in given):
        given = tuple(item[0] for item in given)
    given = tuple(item.item() if isinstance(item, np.generic) else item for item in given)
    if all(isinstance(item, int | float) for item in given):
        return list(given)
    if sweep.labels is not None:
        return list(map(str, given))
    labels = list(map(label, given))
    uses = collections.Counter(labels)
    return [  # two lambdas, say, read alike
        text if uses[text] == 1 or isinstance(item, _PLAIN) else f"{text} #{position}"
        for position, (item, text) in enumerate(zip(given, labels, strict=True), 1)
    ]


def label(value: Any) -> str:
    """`value` as one would type it. A component shows the fields that differ from its defaults."""
    if isinstance(value, Component):
        declared: Any = dataclasses.fields(value)  # type: ignore[arg-type]
        changed = [
            f"{field.name}={text}"
            for field in declared
            if field.init and (text := label(getattr(value, field.name))) != label(field.default)
        ]
        return type(value).__name__ + (f"({', '.join(changed)})" if changed else "")
    if isinstance(value, Parts):
        return f"[{', '.join(map(label, value))}]"
    if isinstance(value, np.ndarray | jax.Array):
        if value.size <= _LONGEST and len(text := str(value.tolist())) <= _LONGEST:
            return text
        return f"array{list(value.shape)} {zlib.crc32(np.asarray(value).tobytes()):08x}"
    if isinstance(value, tuple | list) and any(map(callable, value)):
        return type(value).__name__
    text = getattr(value, "__name__", None) or str(value).replace("\n", "/")
    if len(text) > _LONGEST:
        return f"{text[: _LONGEST - 10]}… {zlib.crc32(text.encode()):08x}"
    return text
