"""Short names for content."""

import hashlib
from typing import Any

import jax
import numpy as np


def digest_of(content: str | bytes) -> str:
    """Sixteen hexadecimal digits that stand for `content`."""
    content = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return hashlib.blake2b(content, digest_size=8).hexdigest()


def array_digest(content: Any) -> str:
    """A digest of an array's type, shape and entries."""
    if isinstance(content, jax.Array) and jax.dtypes.issubdtype(content.dtype, jax.dtypes.prng_key):
        with jax.ensure_compile_time_eval():
            content = jax.random.key_data(content)
    array = np.asarray(content)
    return digest_of(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
