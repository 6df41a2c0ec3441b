"""A traced scalar whose operators are single `lax` primitives.

A tracer's own operators go through `jax.numpy`, which is several times as slow to trace and wraps
some of them in calls. Here a Python number simply takes the type of the other operand.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import lax

type Operand = Scalar | float


def _operator(primitive: Callable[..., Any]) -> Callable[[Scalar, Operand], Scalar]:
    return lambda self, other: Scalar(primitive(self.value, _typed(other, self.dtype)))


def _reflected(primitive: Callable[..., Any]) -> Callable[[Scalar, Operand], Scalar]:
    return lambda self, other: Scalar(primitive(_typed(other, self.dtype), self.value))


def _typed(operand: Operand, dtype: np.dtype) -> Any:
    return operand.value if isinstance(operand, Scalar) else dtype.type(operand)


class Scalar:
    """A float, a signed integer or a boolean of shape ()."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.dtype: np.dtype = value.dtype

    __add__, __radd__ = _operator(lax.add), _reflected(lax.add)
    __sub__, __rsub__ = _operator(lax.sub), _reflected(lax.sub)
    __mul__, __rmul__ = _operator(lax.mul), _reflected(lax.mul)
    __truediv__, __rtruediv__ = _operator(lax.div), _reflected(lax.div)
    __and__ = _operator(lax.bitwise_and)
    __or__ = _operator(lax.bitwise_or)
    __xor__ = _operator(lax.bitwise_xor)
    __lshift__ = _operator(lax.shift_left)
    __rshift__ = _operator(lax.shift_right_arithmetic)
    __lt__, __le__ = _operator(lax.lt), _operator(lax.le)
    __gt__, __ge__ = _operator(lax.gt), _operator(lax.ge)
    equals, differs_from = _operator(lax.eq), _operator(lax.ne)

    def __neg__(self) -> Scalar:
        return Scalar(lax.neg(self.value))

    def __abs__(self) -> Scalar:
        return Scalar(lax.abs(self.value))

    def sqrt(self) -> Scalar:
        return Scalar(lax.sqrt(self.value))

    def floor(self) -> Scalar:
        return Scalar(lax.floor(self.value))

    # Unlike `lax.min` and `lax.max`, these are one instruction on x86. They too keep a NaN.
    def at_most(self, bound: Operand) -> Scalar:
        return where(self > bound, bound, self)

    def at_least(self, bound: Operand) -> Scalar:
        return where(self < bound, bound, self)

    def constant(self, number: float) -> Scalar:
        """`number`, in this scalar's type."""
        return Scalar(self.dtype.type(number))

    def astype(self, dtype: Any) -> Scalar:
        return self if self.dtype == dtype else Scalar(lax.convert_element_type(self.value, dtype))

    def to_bits(self) -> Scalar:
        return Scalar(lax.bitcast_convert_type(self.value, np.dtype(f"i{self.dtype.itemsize}")))

    def from_bits(self) -> Scalar:
        return Scalar(lax.bitcast_convert_type(self.value, np.dtype(f"f{self.dtype.itemsize}")))

    @property
    def width(self) -> int:
        return 8 * self.dtype.itemsize

    @property
    def fraction_bits(self) -> int:
        return {32: 23, 64: 52}[self.width]

    @property
    def exponent_bias(self) -> int:
        return {32: 127, 64: 1023}[self.width]


def where(condition: Scalar, if_true: Operand, if_false: Operand) -> Scalar:
    """A select. At least one of the two choices is a `Scalar`, which gives the type."""
    dtype = next(choice.dtype for choice in (if_true, if_false) if isinstance(choice, Scalar))
    return Scalar(lax.select(condition.value, _typed(if_true, dtype), _typed(if_false, dtype)))


def look_up(table: np.ndarray, index: Scalar) -> Scalar:
    entry = lax.dynamic_index_in_dim(
        table, index.value, keepdims=False, allow_negative_indices=False
    )
    return Scalar(entry)


def unless(rare: Scalar, instead: Callable[[], tuple[Scalar, ...]], *usual: Scalar) -> list[Scalar]:
    """`usual`, or where `rare` holds, `instead()`, which costs nothing if no lane needs it."""
    results = lax.cond(rare.value, lambda: _values(instead()), lambda: _values(usual))
    return [*map(Scalar, results)]


def repeat_while(
    condition: Callable[..., Scalar], step: Callable[..., tuple[Scalar, ...]], *start: Scalar
) -> list[Scalar]:
    results = lax.while_loop(
        lambda state: condition(*map(Scalar, state)).value,
        lambda state: _values(step(*map(Scalar, state))),
        _values(start),
    )
    return [*map(Scalar, results)]


def _values(scalars: tuple[Scalar, ...]) -> list[Any]:
    return [scalar.value for scalar in scalars]
