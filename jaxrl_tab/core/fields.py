"""Declarations for the fields of your own agents, environments and other components.

A declaration states a field's default, range and meaning once. The constructor's checks, study
files, sweeps and `jaxrl-tab list` all follow from it.

JAX compiles a run before it starts. An ordinary field is an input of the compiled program, so a
sweep over it compiles once, but Python code cannot branch on it or take a shape from it. A static
field is a plain Python value that code can use freely, at the price of a compile for each value.
"""

import dataclasses
import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass
from typing import Any, Self

import jax
import numpy as np

from jaxrl_tab.core.errors import ConfigError, unknown

__all__ = ["array", "choice", "flag", "integer", "number", "part", "static", "text"]

LARGEST_INTEGER = 2**31 - 1
LARGEST_NUMBER = float(np.finfo(np.float32).max)


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What a field accepts. A `static` field fixes shapes or code paths; the others are leaves."""

    doc: str = ""
    static: bool = False
    optional: bool = False
    convert: Callable[[Any], Any] = lambda value: value
    accepts: str = "any value"

    def clean(self, value: Any) -> Any:
        """`value` in its stored form, or a `ConfigError` that gives the cause."""
        return None if value is None and self.optional else self.convert(value)


@dataclass(frozen=True, kw_only=True)
class ScalarSpec(Spec):
    """A field that holds one number or word, so that a list in a study file sweeps it."""


@dataclass(frozen=True, kw_only=True)
class PartSpec(Spec):
    """A field that holds a component of some `kind`."""

    kind: type

    @classmethod
    def of(cls, kind: type, *, coerce: Callable[[Any], Any] | None = None, doc: str = "") -> Self:
        """The spec that accepts a `kind`, or what `coerce` turns into one."""

        def convert(value: Any) -> Any:
            if isinstance(value, type):
                raise ConfigError(f"needs an instance: write {value.__name__}()")
            if coerce and not isinstance(value, kind):
                value = coerce(value)
            if not isinstance(value, kind):
                raise ConfigError(f"must be a {kind.__name__} component; got {value!r:.60}")
            return value

        return cls(doc=doc, convert=convert, accepts=kind.__name__, kind=kind)


@dataclass(frozen=True)
class Range:
    """An interval of real or whole numbers. `above` is a lower bound that is itself left out."""

    low: float | None = None
    high: float | None = None
    above: float | None = None
    whole: bool = False

    def __str__(self) -> str:
        bounds = {"above": self.above, "at least": self.low, "at most": self.high}
        words = [f"{word} {bound:,}" for word, bound in bounds.items() if bound is not None]
        kind = "a whole number" if self.whole else "a number"
        return f"{kind}, {' and '.join(words)}" if words else kind

    def __call__(self, value: Any) -> Any:
        if isinstance(value, jax.core.Tracer):
            return value
        if isinstance(value, np.ndarray | jax.Array) and value.ndim == 0:
            value = value.item()
        if isinstance(value, list | tuple | np.ndarray | jax.Array):
            advice = "in a component's field, write sweep([...]) to try several"
            raise ConfigError(f"must be {self}, not a list; {advice}")
        if isinstance(value, bool) or not isinstance(value, numbers.Real) or value != value:
            raise ConfigError(f"must be {self}; got {value!r}")
        largest = LARGEST_INTEGER if self.whole else LARGEST_NUMBER
        if not -largest <= value <= largest:  # type: ignore[operator]
            raise ConfigError(f"must be within ±{largest:,.10g}; got {value}")
        real = float(value)
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        too_low = real < low or (self.above is not None and real <= self.above)
        if too_low or real > high or (self.whole and not real.is_integer()):
            raise ConfigError(f"must be {self}; got {value}")
        return int(real) if self.whole else real


@dataclass(frozen=True)
class Choice:
    """A few words, of which a value must be one."""

    options: Sequence[str]

    def __str__(self) -> str:
        return " or ".join(map(repr, self.options))

    def __call__(self, value: Any) -> str:
        if not isinstance(value, str) or value not in self.options:
            raise unknown("value", value, self.options)
        return str(value)


def _as_flag(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ConfigError(f"must be true or false; got {value!r}")
    return bool(value)


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        value = value.tolist()
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


FLAG = ScalarSpec(static=True, convert=_as_flag, accepts="true or false")
STATIC = Spec(static=True, convert=_frozen)


def declare(spec: Spec, default: Any, **options: Any) -> Any:
    """The dataclass field that carries `spec`."""
    if default is None:
        spec = dataclasses.replace(spec, optional=True)
    return dataclasses.field(default=default, metadata={"spec": spec}, **options)


def number(
    default: Any = MISSING,
    low: float | None = None,
    high: float | None = None,
    *,
    above: float | None = None,
    doc: str = "",
    kw_only: bool = False,
) -> Any:
    """Declare a field that holds a real number.

    It is not static, so a sweep over it needs no new compile, and gradients can be taken with
    respect to it.

    Args:
        default: The default. Leave it out to make the field required, or give `None` to make it
            optional.
        low: The least value allowed, or `None` for no limit.
        high: The greatest value allowed, or `None` for no limit.
        above: A number that values must exceed, for a lower bound that is itself refused.
        doc: What the field means, for `jaxrl-tab list` and the reference.
        kw_only: Whether the field can be given only by keyword.

    Returns:
        The declaration, to assign to an annotated name in a component's class.

    Examples:
        >>> import jaxrl_tab as rl
        >>> class Doubting(rl.agents.QLearning):
        ...     doubt: float = rl.fields.number(0.5, 0, 1, doc="Share of the target to ignore.")
        >>> Doubting().doubt
        0.5
        >>> try:
        ...     Doubting(doubt=2)
        ... except rl.ConfigError as error:
        ...     print(error)
        Doubting.doubt: must be a number, at least 0 and at most 1; got 2
    """
    valid = Range(low, high, above)
    return declare(ScalarSpec(doc=doc, convert=valid, accepts=str(valid)), default, kw_only=kw_only)


def integer(
    default: Any = MISSING,
    low: int | None = None,
    high: int | None = None,
    *,
    static: bool = False,
    optional: bool = False,
    doc: str = "",
    kw_only: bool = False,
) -> Any:
    """Declare a field that holds a whole number that fits in 32 bits.

    Args:
        default: The default. Leave it out to make the field required, or give `None` to make it
            optional.
        low: The least value allowed, or `None` for no limit.
        high: The greatest value allowed, or `None` for no limit.
        static: Whether it is a plain Python number, with a compile for each value. It must be if an
            array's shape or a Python loop depends on it.
        optional: Whether `None` is allowed although the default is a number.
        doc: What the field means, for `jaxrl-tab list` and the reference.
        kw_only: Whether the field can be given only by keyword.

    Returns:
        The declaration, to assign to an annotated name in a component's class.
    """
    valid = Range(low, high, whole=True)
    spec = ScalarSpec(doc=doc, static=static, optional=optional, convert=valid, accepts=str(valid))
    return declare(spec, default, kw_only=kw_only)


def choice(default: Any, options: Sequence[str], *, doc: str = "", kw_only: bool = False) -> Any:
    """Declare a static field that holds one of a few words, such as the name of a variant.

    Args:
        default: The default, which is one of `options`.
        options: The words that are allowed.
        doc: What the field means, for `jaxrl-tab list` and the reference.
        kw_only: Whether the field can be given only by keyword.

    Returns:
        The declaration, to assign to an annotated name in a component's class.
    """
    valid = Choice(options)
    spec = ScalarSpec(doc=doc, static=True, convert=valid, accepts=str(valid))
    return declare(spec, default, kw_only=kw_only)


def flag(default: bool = False, *, doc: str = "") -> Any:
    """Declare a static field that is true or false, so that a Python `if` can test it.

    Args:
        default: The default.
        doc: What the field means, for `jaxrl-tab list` and the reference.

    Returns:
        The declaration, to assign to an annotated name in a component's class.
    """
    return declare(dataclasses.replace(FLAG, doc=doc), default)


def text(default: Any = MISSING, *, doc: str = "") -> Any:
    """Declare a static field that holds any string.

    Args:
        default: The default. Leave it out to make the field required, or give `None` to make it
            optional.
        doc: What the field means, for `jaxrl-tab list` and the reference.

    Returns:
        The declaration, to assign to an annotated name in a component's class.
    """

    def convert(value: Any) -> str:
        if not isinstance(value, str):
            raise ConfigError(f"must be text; got {value!r}")
        return value

    return declare(ScalarSpec(doc=doc, static=True, convert=convert, accepts="text"), default)


def static(default: Any = MISSING, *, doc: str = "", kw_only: bool = False) -> Any:
    """Declare a static field that holds any hashable value, such as a tuple or a function.

    Lists and arrays are stored as tuples. Nothing else is checked, so write the component's
    `validate` if only some values will do.

    Args:
        default: The default. Leave it out to make the field required, or give `None` to make it
            optional.
        doc: What the field means, for `jaxrl-tab list` and the reference.
        kw_only: Whether the field can be given only by keyword.

    Returns:
        The declaration, to assign to an annotated name in a component's class.
    """
    return declare(dataclasses.replace(STATIC, doc=doc), default, kw_only=kw_only)


def as_array(value: Any) -> Any:
    """A private NumPy copy of `value`, which must be rectangular, numeric and finite."""
    if isinstance(value, jax.core.Tracer):
        return value
    try:
        copy = np.array(value)
    except ValueError:
        raise ConfigError("its rows differ in length") from None
    if copy.dtype.kind not in "biuf":
        raise ConfigError(f"must be an array of numbers; got {value!r:.60}")
    if not np.isfinite(copy).all():
        where = np.argwhere(~np.isfinite(copy))[0].tolist()
        raise ConfigError(f"must be finite; got {copy[tuple(where)]} at {where}")
    return copy


def array(default: Any = MISSING, *, doc: str = "", kw_only: bool = False) -> Any:
    """Declare a field that holds an array of finite numbers, such as a table.

    The component keeps its own NumPy copy, so apply `jnp.asarray` to the field before you index it
    with an observation or an action. A sweep over it compiles once for each shape.

    Args:
        default: The default. Leave it out to make the field required, or give `None` to make it
            optional.
        doc: What the field means, for `jaxrl-tab list` and the reference.
        kw_only: Whether the field can be given only by keyword.

    Returns:
        The declaration, to assign to an annotated name in a component's class.
    """
    return declare(Spec(doc=doc, convert=as_array, accepts="an array"), default, kw_only=kw_only)


def part(
    default: Any,
    kind: type,
    *,
    coerce: Callable[[Any], Any] | None = None,
    doc: str = "",
    kw_only: bool = False,
) -> Any:
    """Declare a field that holds another component, such as a policy or features.

    The part's own fields can be swept, and so can the part as a whole.

    Args:
        default: The default component, or `None` to make the field optional.
        kind: The class that a value must be an instance of.
        coerce: A function that builds such a component from any other value that is given.
        doc: What the field means, for `jaxrl-tab list` and the reference.
        kw_only: Whether the field can be given only by keyword.

    Returns:
        The declaration, to assign to an annotated name in a component's class.
    """
    return declare(PartSpec.of(kind, coerce=coerce, doc=doc), default, kw_only=kw_only)
