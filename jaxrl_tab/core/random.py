"""Random streams: JAX's Threefry generator, bit for bit, in a form that XLA's CPU backend fuses.

JAX lowers the 20 rounds as a loop on CPU, which costs several times a whole tabular step. Keys made
here unroll them, and work with plain `jax.random` calls.
"""

import enum
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.extend.random
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl_tab.core.batching import pin

T = TypeVar("T")
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = np.uint32(0x1BD11BDA)


class Purpose(enum.IntEnum):
    """Each has its own stream, so an agent's draws never shift the environment's."""

    DRAW = 0
    RESET = 1
    STEP = 2
    INIT = 3
    ACT = 4
    LEARN = 5


@jax.jit
def _threefry(key: Array, high: Any, low: Any) -> tuple[Array, Array]:
    """Threefry-2x32 (Salmon et al., 2011) of the counter (`high`, `low`)."""
    words = (key[0], key[1], key[0] ^ key[1] ^ _PARITY)
    left, right = words[0] + high, words[1] + low
    for group in range(1, 6):
        for bits in _ROTATIONS[(group - 1) % 2]:
            left = left + right
            right = left ^ ((right << np.uint32(bits)) | (right >> np.uint32(32 - bits)))
        left = left + words[group % 3]
        right = right + words[(group + 1) % 3] + np.uint32(group)
    return left, right


def _count(key: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    return _threefry(key, np.uint32(0), lax.iota(jnp.uint32, math.prod(shape)).reshape(shape))


def _bits(key: Array, bit_width: int, shape: tuple[int, ...]) -> Array:
    left, right = _count(key, shape)
    if bit_width == 64:
        return pin((left.astype(jnp.uint64) << np.uint64(32)) | right.astype(jnp.uint64))
    return pin(left ^ right).astype(f"uint{bit_width}")


def _split(key: Array, shape: tuple[int, ...]) -> Array:
    return jnp.stack(pin(_count(key, shape)), axis=-1)


_UNROLLED = jax.extend.random.define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: jax.random.key_data(jax.random.key(seed, impl="threefry2x32")),
    split=_split,
    random_bits=_bits,
    fold_in=lambda key, data: jnp.stack(_threefry(key, np.uint32(0), jnp.uint32(data))),
    name="threefry2x32_unrolled",
    tag="fry_unrolled",
)


DRAWS: dict[str, Callable[..., Array]] = {"random_bits": _bits, "random_split": _split}


def is_ours(keys: Array) -> bool:
    return jax.random.key_impl(keys) == _UNROLLED


def spelled_out(name: str, keys: Array, params: dict[str, Any]) -> Array:
    """What the primitive `name`, one of `DRAWS`, gives for our `keys`, with its pins in view."""
    settings = {setting: params[setting] for setting in ("bit_width", "shape") if setting in params}
    draw: Callable[[Array], Array] = functools.partial(DRAWS[name], **settings)
    for _ in range(keys.ndim):
        draw = jax.vmap(draw)
    words = draw(jax.random.key_data(keys))
    return jax.random.wrap_key_data(words, impl=_UNROLLED) if name == "random_split" else words


def streams(key: Array) -> Array:
    """One pair of words for each `Purpose`, from any kind of JAX key or its raw words."""
    is_typed = jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key)
    first, *others = (jax.random.key_data(key) if is_typed else key).reshape(-1, 2)
    for high, low in others:
        first = jnp.stack(_threefry(first, high, low))
    return jnp.stack(_count(first, (len(Purpose),)), axis=-1)


def with_key(function: Callable[[Array], T], stream: Sequence[Array], step: Any = 0) -> T:
    """Call `function` with the stream's key for this step.

    Threefry is a keyed hash, so neighbouring keys are independent and deriving one hashes nothing.
    """
    words = jnp.stack([stream[0], stream[1] + jnp.asarray(step).astype(jnp.uint32)])
    try:
        return function(jax.random.wrap_key_data(words, impl=_UNROLLED))
    except NotImplementedError:  # `jax.random.poisson` takes only JAX's own keys
        return function(jax.random.wrap_key_data(words, impl="threefry2x32"))
