"""JAX's default random generator, bit for bit.

A key's two words are packed into one 64-bit number, so that an array of keys is an array like any
other. LLVM sees through the packing.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxrl_tab.compiler.builder import Builder
from jaxrl_tab.compiler.graph import UINT32, UINT64, Axis, Shape, UnsupportedError, Value

THREEFRY = jax.random.key_dtype("threefry2x32")


def is_key(array: Any) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


def packed(keys: jax.Array) -> np.ndarray:
    """Each key as one number."""
    with jax.ensure_compile_time_eval():
        return from_words(np.asarray(jax.random.key_data(keys)))


def from_words(words: np.ndarray) -> np.ndarray:
    return words[..., 0].astype(UINT64) << np.uint64(32) | words[..., 1]


def to_words(numbers: np.ndarray) -> np.ndarray:
    return np.stack([numbers >> np.uint64(32), numbers], axis=-1).astype(UINT32)


def filler(fill_value: Any) -> Any:
    """What a gather of keys gives out of range: a key, or one number for both of its words."""
    if fill_value is None:
        return None
    if isinstance(fill_value, jax.Array) and is_key(fill_value):
        return packed(fill_value)
    return int(fill_value) * (2**32 + 1)


def _join(b: Builder, high: Value, low: Value) -> Value:
    return b.apply("or", b.apply("shift_left", b.convert(high, UINT64), 32), b.convert(low, UINT64))


def _words(b: Builder, x: Value) -> list[Value]:
    return [b.convert(b.apply("shift_right_logical", x, 32), UINT32), b.convert(x, UINT32)]


def _hashed_counts(b: Builder, keys: Value, shape: Shape) -> Value:
    """For each key, the hashes of 0, 1, 2, ... in this `shape`."""
    if not jax.config.values.get("jax_threefry_partitionable", True):
        raise UnsupportedError("random numbers with jax_threefry_partitionable turned off")
    counts = b.reshape(b.iota((math.prod(shape),), 0), tuple(shape))
    keys = b.broadcast(keys, (*keys.shape, *shape), range(len(keys.shape)))
    return b.apply("threefry", keys, b.convert(counts, UINT64))


def _seed(b: Builder, out: Value, seed: Value, **_: Any) -> Value:
    return b.convert(seed if seed.dtype.itemsize == 8 else b.convert(seed, UINT32), UINT64)


def _wrap(b: Builder, out: Value, words: Value, **_: Any) -> Value:
    leading = [*map(Axis, range(len(out.shape)))]
    return _join(b, *(b.view(words, out.shape, [*leading, Axis(start=n)]) for n in range(2)))


def _unwrap(b: Builder, out: Value, keys: Value) -> Value:
    return b.concatenate(_words(b, b.reshape(keys, (*keys.shape, 1))), len(keys.shape))


def _split(b: Builder, out: Value, keys: Value, *, shape: Shape, **_: Any) -> Value:
    return _hashed_counts(b, keys, shape)


def _fold_in(b: Builder, out: Value, keys: Value, data: Value, **_: Any) -> Value:
    return b.apply("threefry", keys, b.convert(b.convert(data, UINT32), UINT64))


def _bits(b: Builder, out: Value, keys: Value, *, shape: Shape, **params: Any) -> Value:
    if params.get("num_streams", 1) != 1:
        raise UnsupportedError("random bits in several streams")
    hashes = _hashed_counts(b, keys, shape)
    if out.dtype == UINT64:
        return hashes
    return b.convert(b.apply("xor", *_words(b, hashes)), out.dtype)


def _threefry(b: Builder, out: Value, *words: Value) -> list[Value]:
    return _words(b, b.apply("threefry", _join(b, *words[:2]), _join(b, *words[2:])))


KEY_RULES: dict[str, Callable[..., Any]] = {
    "random_seed": _seed,
    "random_wrap": _wrap,
    "random_unwrap": _unwrap,
    "random_split": _split,
    "random_fold_in": _fold_in,
    "random_bits": _bits,
    "threefry2x32": _threefry,
}
