"""Random streams, whose keys are JAX's own Threefry keys."""

import enum
import functools
from collections.abc import Callable, Iterable

import jax
import jax.extend.random
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class Purpose(enum.IntEnum):
    """Each has its own stream, so an agent's draws never shift the environment's."""

    DRAW = 0
    RESET = 1
    STEP = 2
    INIT = 3
    ACT = 4
    LEARN = 5


def words_of(key: Array) -> Array:
    """Two words that stand for any kind of JAX key, or for its raw words."""
    is_typed = jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key)
    words = jax.random.key_data(key) if is_typed else key
    if words.shape == (2,):
        return words
    return functools.reduce(jax.extend.random.threefry_2x32, words.reshape(-1, 2))


def streams(key: Array) -> Array:
    """One pair of words for each `Purpose`."""
    return jax.random.key_data(jax.random.split(_as_key(words_of(key)), len(Purpose)))


def key_apart(key: Array, number: int) -> Array:
    """A key that no `split` of `key` gives, as each of those is folded from a small number."""
    return jax.random.fold_in(key, jnp.uint32(2**32 - 1 - number))


def evaluation_stream(key: Array) -> Array:
    """It is not one more `Purpose`, as JAX's older `split` changes every key with their number."""
    return jax.random.key_data(key_apart(_as_key(words_of(key)), 0))


def with_key[T](function: Callable[[Array], T], stream: Iterable[Array], step: ArrayLike = 0) -> T:
    """Call `function` with the stream's key for this step.

    Threefry is a keyed hash, so neighbouring keys are independent and deriving one hashes nothing.
    """
    high, low = stream
    return function(_as_key(jnp.stack([high, low + jnp.asarray(step).astype(jnp.uint32)])))


def _as_key(words: Array) -> Array:
    return jax.random.wrap_key_data(words, impl="threefry2x32")
