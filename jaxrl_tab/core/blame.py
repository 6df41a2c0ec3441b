"""Turning an error in a user's component into one that names the method at fault."""

import bdb
import contextlib
import contextvars
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from jaxrl_tab.core.authorship import is_our_module, is_ours
from jaxrl_tab.core.component import Component, naming
from jaxrl_tab.core.errors import ConfigError

_NEEDS_A_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)
_FROM_DEBUGGING = FloatingPointError, jax.errors.KeyReuseError, bdb.BdbQuit
_KINDS = {"whole": "iu", "real": "f", "numeric": "iuf", "boolean": "b", "any": "biuf"}

nans_wanted = contextvars.ContextVar("nans_wanted", default=False)
"""Whether `jax_debug_nans` is off only for the loop's own sake."""


def watching() -> contextlib.AbstractContextManager[Any]:
    """The context in which the loop calls a component."""
    return jax.debug_nans(True) if nans_wanted.get() else contextlib.nullcontext()


def expect(holds: Any, cause: str) -> None:
    if not holds:
        raise ConfigError(cause)


def expect_array(what: str, value: Any, shape: tuple[int, ...], kind: str) -> None:
    fits = (
        getattr(value, "shape", None) == shape and getattr(value.dtype, "kind", "?") in _KINDS[kind]
    )
    form = f"an array of shape {list(shape)}" if shape else "a scalar"
    typed = "" if kind == "any" else f" of {kind} type"
    expect(fits, f"{what} must be {form}{typed}; got {type_text(value)}")


def type_text(value: Any) -> str:
    """Such as `float32[3]`, for a message."""
    is_array = hasattr(value, "shape") and hasattr(value, "dtype")
    return f"{value.dtype}{list(value.shape)}" if is_array else f"a {type(value).__name__}"


@contextlib.contextmanager
def blaming(owner: Any, part: str) -> Iterator[None]:
    """Turn whatever goes wrong inside into a `ConfigError` that names this part of `owner`.

    `owner` is a component, or the name of something else.
    """
    with explaining(owner, part), naming(_name(owner, part)):
        yield


@contextlib.contextmanager
def explaining(owner: Any, part: str) -> Iterator[None]:
    """As `blaming`, but a `ConfigError` is left as it is."""
    try:
        yield
    except (ConfigError, *_FROM_DEBUGGING):
        raise
    except Exception as error:
        methods = _own_methods(error)
        names = dict.fromkeys([_name(owner, part), *(name for name, _ in methods[-1:])])
        places = [f" ({place})" for _, place in methods if place]
        raise ConfigError(": ".join([*names, _cause(error)]) + "".join(places[-1:])) from error


def _name(owner: Any, part: str) -> str:
    return f"{owner if isinstance(owner, str) else type(owner).__name__}.{part}"


def _own_methods(error: Exception) -> list[tuple[str, str | None]]:
    """The methods of users' components that were under way, outermost first.

    Each has the line that it had reached, unless it is inherited from this package.
    """
    found = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        owner, code = frame.f_locals.get("self"), frame.f_code
        is_users = isinstance(owner, Component) and not is_ours(type(owner))
        if is_users and hasattr(type(owner), code.co_name):
            is_inherited = is_our_module(frame.f_globals.get("__name__", ""))
            place = None if is_inherited else f"{Path(code.co_filename).name}, line {line}"
            found.append((_name(owner, code.co_name), place))
    return found


def _cause(error: Exception) -> str:
    if isinstance(error, NotImplementedError) and not error.args:
        return "is not written"
    # For a traced shape, JAX raises a plain TypeError.
    if isinstance(error, _NEEDS_A_VALUE) or "sequences of concrete values" in str(error):
        return (
            "uses a traced value in Python or NumPy. Write jnp.where in place of `if`, index only "
            "JAX arrays (weights have theirs as `.table`), and declare a field static if a shape "
            "or a code path depends on it"
        )
    return f"raised {type(error).__name__}: {str(error).partition('\n')[0]}"
