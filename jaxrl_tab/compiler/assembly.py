"""Writing one LLVM function as text, over numbers that may differ from lane to lane.

A number that `varies` is a vector with a lane for each run. Any other is the same for all the runs
that step together, and is computed once.
"""

import contextlib
import functools
import itertools
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxrl_tab.compiler.graph import BOOL, INT32


class Scalar(NamedTuple):
    """One number of each run. `value` is set if it is known when compiling."""

    text: str
    dtype: np.dtype
    varies: bool = False
    value: Any = None


type Index = int | Scalar


def constant(value: Any, dtype: np.dtype = INT32) -> Scalar:
    """`value`, rounded or wrapped to fit `dtype`."""
    if dtype.kind == "f":
        value = float(dtype.type(value))
        return Scalar(f"0x{struct.pack('>d', value).hex()}", dtype, value=value)
    if dtype.kind == "b":
        return Scalar("true" if value else "false", dtype, value=bool(value))
    half = 1 << 8 * dtype.itemsize - 1
    signed = (int(value) + half) % (2 * half) - half
    return Scalar(str(signed), dtype, value=signed if dtype.kind == "i" else signed % (2 * half))


TRUE = constant(True, BOOL)


@functools.cache
def type_name(dtype: np.dtype, lanes: int = 1) -> str:
    if lanes > 1:
        return f"<{lanes} x {type_name(dtype)}>"
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


class Code:
    """The body of a function. An instruction that is already in scope is not written again.

    Attributes:
        declarations: What the module must declare, shared among its functions.
        mask: The lanes that are active, or `None` for all.
    """

    def __init__(self, lanes: int, declarations: dict[str, str]) -> None:
        self.lanes, self.declarations = lanes, declarations
        self.mask: Scalar | None = None
        self._entry: list[str] = []
        self._lines: list[Any] = []
        self._numbers = itertools.count()
        self._known: dict[Any, Any] = {}

    def text(self) -> str:
        lines = (line if isinstance(line, str) else "\n".join(line) for line in self._lines)
        return "\n".join([*self._entry, *lines])

    def write(self, line: str) -> None:
        self._lines.append(line)

    def define(self, expression: str) -> str:
        """The name of a new instruction's result."""
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {expression}")
        return name

    def define_at_entry(self, expression: str) -> str:
        name = f"%v{next(self._numbers)}"
        self._entry.append(f"{name} = {expression}")
        return name

    def pure(self, expression: str) -> str:
        """The name of the result of an instruction that depends on its operands alone."""
        if (name := self._known.get(expression)) is None:
            name = self._known[expression] = self.define(expression)
        return name

    def once[T](self, key: Any, compute: Callable[..., T], *arguments: Any) -> T:
        """`compute(*arguments)`, unless its result under this `key` is still in scope."""
        if (found := self._known.get(key)) is None:
            found = self._known[key] = compute(*arguments)
        return found

    def bookmark(self) -> list[str]:
        """A place here at which `inserting` can add code later."""
        self._lines.append(place := [])  # type: ignore[var-annotated]
        return place

    @contextlib.contextmanager
    def inserting(self, place: list[str]) -> Iterator[None]:
        outer = self._lines, self._known, self.mask
        self._lines, self._known, self.mask = place, {}, None
        yield
        self._lines, self._known, self.mask = outer

    def type(self, dtype: np.dtype, varies: bool) -> str:
        return type_name(dtype, self.lanes if varies else 1)

    def operand(self, x: Scalar, varies: bool) -> str:
        """How `x` is written as an operand, in every lane if the instruction `varies`."""
        if x.varies or not varies:
            return x.text
        one, vector = type_name(x.dtype), type_name(x.dtype, self.lanes)
        if x.value is not None:
            return f"splat ({one} {x.text})"
        first = self.pure(f"insertelement {vector} poison, {one} {x.text}, i32 0")
        everywhere = f"{type_name(INT32, self.lanes)} zeroinitializer"
        return self.pure(f"shufflevector {vector} {first}, {vector} poison, {everywhere}")

    def typed(self, x: Scalar, varies: bool = False) -> str:
        return f"{self.type(x.dtype, varies or x.varies)} {self.operand(x, varies)}"

    def binary(self, instruction: str, x: Scalar, y: Scalar, dtype: Any = None) -> Scalar:
        varies = x.varies or y.varies
        name = self.pure(f"{instruction} {self.typed(x, varies)}, {self.operand(y, varies)}")
        return Scalar(name, x.dtype if dtype is None else dtype, varies)

    def cast(self, instruction: str, x: Scalar, dtype: np.dtype) -> Scalar:
        name = self.pure(f"{instruction} {self.typed(x)} to {self.type(dtype, x.varies)}")
        return Scalar(name, dtype, x.varies)

    def opaque(self, x: Scalar) -> Scalar:
        """`x`, hidden at no cost from LLVM's analysis of loops, which looks at no vector anyway."""
        if x.value is not None or (x.varies and self.lanes > 1):
            return x
        return Scalar(self.pure(f"freeze {self.typed(x)}"), x.dtype, x.varies)

    def select(self, flag: Scalar, chosen: Scalar, otherwise: Scalar) -> Scalar:
        if flag.value is not None or chosen.text == otherwise.text:
            return chosen if flag.value else otherwise
        varies = flag.varies or chosen.varies or otherwise.varies
        choices = f"{self.typed(chosen, varies)}, {self.typed(otherwise, varies)}"
        return Scalar(self.pure(f"select {self.typed(flag)}, {choices}"), chosen.dtype, varies)

    def both(self, flag: Scalar | None, other: Scalar) -> Scalar:
        if flag is None or flag.value or other.value is False:
            return other
        return flag if other.value or flag.value is False else self.binary("and", flag, other)

    def intrinsic(self, name: str, *operands: Scalar, flags: tuple[str, ...] = ()) -> Scalar:
        """A call of one of LLVM's elementwise functions."""
        dtype, varies = operands[0].dtype, any(x.varies for x in operands)
        vector = f"v{self.lanes}" if varies else ""
        function = f"llvm.{name}.{vector}{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"
        result, arguments = self.type(dtype, varies), [self.typed(x, varies) for x in operands]
        self.declare(result, function, [result] * len(operands) + ["i1"] * len(flags))
        call = f"call {result} @{function}({', '.join([*arguments, *flags])})"
        return Scalar(self.pure(call), dtype, varies)

    def declare(self, result: str, function: str, parameters: list[str]) -> None:
        self.declarations[function] = f"declare {result} @{function}({', '.join(parameters)})"

    def add_product(self, total: Index, index: Index, factor: int = 1) -> Index:
        """`total` + `index` · `factor`, in 32 bits."""
        if isinstance(index, Scalar) and index.value is not None:
            index = index.value
        if isinstance(index, int):
            if isinstance(total, int):
                return total + index * factor
            return self.binary("add", total, constant(index * factor)) if index * factor else total
        term = index if factor == 1 else self.binary("mul", index, constant(factor))
        if isinstance(total, int):
            return self.add_product(term, total)
        return self.binary("add", total, term)

    def any_lane(self, flag: Scalar) -> Scalar:
        """Whether `flag` holds in any active lane."""
        if not flag.varies:
            return flag
        bits = self.pure(f"bitcast {self.typed(self.both(self.mask, flag))} to i{self.lanes}")
        return Scalar(self.pure(f"icmp ne i{self.lanes} {bits}, 0"), BOOL)

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def jump(self, label: str, then_begin: str) -> None:
        self.write(f"br label %{label}\n{then_begin}:")

    @contextlib.contextmanager
    def guarded(self, flag: Scalar, afterwards: str | None = None) -> Iterator[None]:
        """Code for the lanes where `flag` holds, skipped if none. It may end in a jump."""
        inside, skipped, outer = self.label(), self.label(), self.mask
        self.write(f"br i1 {self.any_lane(flag).text}, label %{inside}, label %{skipped}")
        self.write(f"{inside}:")
        with self.scope():
            self.mask = self.both(outer, flag) if flag.varies else outer
            yield
        self.mask = outer
        self.jump(afterwards or skipped, skipped)

    @contextlib.contextmanager
    def counting(self, count: int) -> Iterator[Index]:
        """A loop that turns `count` times, which is at least once."""
        if count == 1:
            yield 0
            return
        before, top, bottom, after = (self.label() for _ in range(4))
        self.jump(before, before)
        self.jump(top, top)
        turn = self.define(f"phi i32 [0, %{before}], [%{top}.next, %{bottom}]")
        with self.scope():
            yield Scalar(turn, INT32)
        self.jump(bottom, bottom)
        self.write(f"%{top}.next = add nuw nsw i32 {turn}, 1")
        again = self.define(f"icmp ne i32 %{top}.next, {count}")
        self.write(f"br i1 {again}, label %{top}, label %{after}\n{after}:")

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        count = len(self._known)
        yield
        while len(self._known) > count:
            self._known.popitem()
