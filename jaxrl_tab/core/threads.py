"""Carrying JAX's settings, which each thread has for itself, over to another thread."""

import contextlib
from collections.abc import Callable
from typing import Any

import jax

_THREADS_OWN: tuple[Any, ...] = (
    *(jax.enable_x64, jax.default_matmul_precision, jax.default_device),
    *(jax.debug_nans, jax.debug_infs, jax.debug_key_reuse),
    *(jax.default_prng_impl, jax.threefry_partitionable),
)


def in_this_context[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """`function` for another thread, with the settings of JAX that belong to this one."""
    values = [(setting, setting.value) for setting in _THREADS_OWN]
    is_eager = jax.config.jax_disable_jit

    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with contextlib.ExitStack() as settings:
            for setting, value in values:
                settings.enter_context(setting(value))
            settings.enter_context(jax.disable_jit(is_eager))
            return function(*args, **kwargs)

    return call
