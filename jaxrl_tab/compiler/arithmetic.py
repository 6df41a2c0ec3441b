"""Elementwise operations as LLVM instructions, with XLA's results where LLVM leaves them undefined.

No instruction carries a fast-math flag, so LLVM neither reorders nor contracts them.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxrl_tab.compiler.assembly import Code, Scalar, constant
from jaxrl_tab.compiler.graph import BOOL, INT32, UINT32, UINT64

_FLOAT64 = np.dtype("float64")
_FOLDED: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{"and": operator.and_, "or": operator.or_, "max": max, "min": min},
    "convert_element_type": lambda value: value,
}


def compute(code: Code, name: str, *operands: Any, dtype: np.dtype | None = None) -> Scalar:
    """The operation `name`. Plain numbers take the type of the last operand that has one.

    `dtype` is the result's, which only conversions and comparisons of constants need.
    """
    like = next(x.dtype for x in reversed(operands) if isinstance(x, Scalar))
    scalars = [x if isinstance(x, Scalar) else constant(x, like) for x in operands]
    if name in _FOLDED and like.kind != "f" and all(x.value is not None for x in scalars):
        value = _FOLDED[name](*(x.value for x in scalars))
        if dtype is None:
            dtype = BOOL if isinstance(value, bool) else like
        if dtype.kind != "f":
            return constant(value, dtype)
    if name in ("convert_element_type", "bitcast_convert_type"):
        return ARITHMETIC[name](code, *scalars, dtype)
    return ARITHMETIC[name](code, *scalars)


def identity(combine: str, dtype: np.dtype) -> Scalar:
    """The number that `combine` leaves every other unchanged with."""
    low: Any
    high: Any
    if dtype.kind == "f":
        low, high = -np.inf, np.inf
    else:
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    identities = {"add": -0.0, "mul": 1, "max": low, "min": high, "and": -1, "or": 0, "xor": 0}
    return constant(identities[combine], dtype)


def _instruction(**by_kind: str) -> Callable[[Code, Scalar, Scalar], Scalar]:
    """One instruction for each kind of type: f, i, u or b. The last two default to i's."""
    return lambda code, x, y: code.binary(by_kind.get(x.dtype.kind) or by_kind["i"], x, y)


def _intrinsic(name: str, *flags: str) -> Callable[..., Scalar]:
    return lambda code, *operands: code.intrinsic(name, *operands, flags=flags)


def _compare(relation: str, code: Code, x: Scalar, y: Scalar) -> Scalar:
    if x.dtype.kind == "f":
        return code.binary(f"fcmp {'u' if relation == 'ne' else 'o'}{relation}", x, y, BOOL)
    sign = "" if relation in ("eq", "ne") else "s" if x.dtype.kind == "i" else "u"
    return code.binary(f"icmp {sign}{relation}", x, y, BOOL)


def extreme_of(code: Code, name: str, terms: Sequence[Scalar]) -> Scalar:
    """The `"max"` or the `"min"` of some numbers, which is NaN if any is."""
    kind = terms[0].dtype.kind

    def better(x: Scalar, y: Scalar) -> Scalar:
        if kind == "f":  # one instruction, which gives y if either is NaN
            return code.select(_compare("gt" if name == "max" else "lt", code, x, y), x, y)
        if kind == "b":
            return code.binary("or" if name == "max" else "and", x, y)
        return code.intrinsic(f"{'s' if kind == 'i' else 'u'}{name}", x, y)

    level = terms
    while len(level) > 1:  # pairs of pairs wait less than a chain
        level = [functools.reduce(better, level[n : n + 2]) for n in range(0, len(level), 2)]
    if kind != "f":
        return level[0]
    found, suspects = level[0], [x for x in terms[:-1] if x.value is None or x.value != x.value]
    for pair in (suspects[n : n + 2] for n in range(0, len(suspects), 2)):
        is_nan = code.binary("fcmp uno", pair[0], pair[-1], BOOL)
        found = code.select(is_nan, constant(np.nan, found.dtype), found)
    return found


def _divide(code: Code, x: Scalar, y: Scalar) -> Scalar:
    """For whole numbers x / 0 has every bit set, and the lowest over −1 is the lowest."""
    if x.dtype.kind == "f":
        return code.binary("fdiv", x, y)
    is_zero, signed = compute(code, "eq", y, 0), x.dtype.kind == "i"
    negates = compute(code, "eq", y, -1) if signed else constant(False, BOOL)
    y = code.select(compute(code, "or", is_zero, negates), constant(1, y.dtype), y)
    if y.value is None and (x.varies or y.varies) and x.dtype.itemsize <= 4:
        # Exact at this width, and processors have no vector division of whole numbers.
        ratio = code.binary("fdiv", _convert(code, x, _FLOAT64), _convert(code, y, _FLOAT64))
        quotient = code.cast("fptosi" if signed else "fptoui", ratio, x.dtype)
    else:
        quotient = code.binary("sdiv" if signed else "udiv", x, y)
    quotient = code.select(negates, _negate(code, x), quotient)
    return code.select(is_zero, constant(-1, x.dtype), quotient)


def _remainder(code: Code, x: Scalar, y: Scalar) -> Scalar:
    """Of whole numbers."""
    return code.binary("sub", x, code.binary("mul", _divide(code, x, y), y))


def _shift(instruction: str, code: Code, x: Scalar, places: Scalar) -> Scalar:
    """A shift by the width or more leaves no bit of `x`, but for an arithmetic shift's sign."""
    width = 8 * x.dtype.itemsize
    fits = code.binary("icmp ult", places, constant(width, x.dtype), BOOL)
    if places.value is not None:
        fits = constant(0 <= places.value < width, BOOL)
    shifted = code.binary(instruction, x, code.select(fits, places, constant(width - 1, x.dtype)))
    return shifted if instruction == "ashr" else code.select(fits, shifted, constant(0, x.dtype))


def _negate(code: Code, x: Scalar) -> Scalar:
    if x.dtype.kind == "f":
        return Scalar(code.pure(f"fneg {code.typed(x)}"), x.dtype, x.varies)
    return compute(code, "sub", 0, x)


def _absolute(code: Code, x: Scalar) -> Scalar:
    if x.dtype.kind == "f":
        return code.intrinsic("fabs", x)
    return code.intrinsic("abs", x, flags=("i1 false",)) if x.dtype.kind == "i" else x


def _sign(code: Code, x: Scalar) -> Scalar:
    below = code.select(compute(code, "lt", x, 0), constant(-1, x.dtype), x)
    return code.select(compute(code, "gt", x, 0), constant(1, x.dtype), below)


def _round_away(code: Code, x: Scalar) -> Scalar:
    whole = code.intrinsic("trunc", x)
    is_near = compute(code, "lt", _absolute(code, compute(code, "sub", x, whole)), 0.5)
    return code.select(is_near, whole, compute(code, "add", whole, _sign(code, x)))


def _select(code: Code, which: Scalar, *cases: Scalar) -> Scalar:
    if which.dtype == BOOL:
        return code.select(which, cases[-1], cases[0])
    chosen = cases[0]
    for number, case in enumerate(cases[1:], 1):
        chosen = code.select(compute(code, "ge", which, number), case, chosen)
    return chosen


def _convert(code: Code, x: Scalar, dtype: np.dtype) -> Scalar:
    source, grows = x.dtype.kind, dtype.itemsize > x.dtype.itemsize
    if x.dtype == dtype:
        return x
    if dtype == BOOL:
        return compute(code, "ne", x, 0)
    if source == "b":
        return code.select(x, constant(1, dtype), constant(0, dtype))
    if dtype.kind == "f":
        instructions = {"f": "fpext" if grows else "fptrunc", "i": "sitofp", "u": "uitofp"}
        return code.cast(instructions[source], x, dtype)
    if source == "f":
        return _saturate(code, x, dtype)
    if dtype.itemsize == x.dtype.itemsize:
        return _reinterpret(code, x, dtype)
    return code.cast(("sext" if source == "i" else "zext") if grows else "trunc", x, dtype)


def _saturate(code: Code, x: Scalar, dtype: np.dtype) -> Scalar:
    """A float as a whole number: the nearest in range, and 0 for NaN."""
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    whole = code.cast("fptosi" if dtype.kind == "i" else "fptoui", x, dtype)
    whole = code.select(compute(code, "le", x, low), constant(low, dtype), whole)
    whole = code.select(compute(code, "ge", x, high + 1), constant(high, dtype), whole)
    return code.select(compute(code, "ne", x, x), constant(0, dtype), whole)


def _reinterpret(code: Code, x: Scalar, dtype: np.dtype) -> Scalar:
    if "f" in (x.dtype.kind, dtype.kind):
        return code.cast("bitcast", x, dtype)
    return x._replace(dtype=dtype) if x.value is None else constant(x.value, dtype)


def _threefry(code: Code, key: Scalar, count: Scalar) -> Scalar:
    """Threefry-2x32 (Salmon et al., 2011), with each pair of words packed in one number."""
    do = functools.partial(compute, code)

    def words(pair: Scalar) -> list[Scalar]:
        return [_convert(code, x, UINT32) for x in (do("shift_right_logical", pair, 32), pair)]

    schedule = words(key)
    schedule.append(do("xor", do("xor", *schedule), 0x1BD11BDA))
    left, right = (do("add", x, y) for x, y in zip(words(count), schedule, strict=False))
    for group in range(1, 6):
        for places in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            left = do("add", left, right)
            right = do("xor", left, code.intrinsic("fshl", right, right, constant(places, INT32)))
        # A key counts steps. LLVM would try every grouping of the long sum that begins with it.
        left = code.opaque(do("add", left, schedule[group % 3]))
        right = do("add", right, do("add", schedule[(group + 1) % 3], group))
    high, low = (_convert(code, x, UINT64) for x in (left, right))
    return do("or", do("shift_left", high, 32), low)


ARITHMETIC: dict[str, Callable[..., Scalar]] = {
    **dict.fromkeys(("add", "add_any"), _instruction(f="fadd", i="add", b="or")),
    "sub": _instruction(f="fsub", i="sub"),
    "mul": _instruction(f="fmul", i="mul", b="and"),
    "div": _divide,
    "rem": _remainder,
    "neg": _negate,
    "abs": _absolute,
    "sign": _sign,
    "square": lambda code, x: compute(code, "mul", x, x),
    "fma": _intrinsic("fma"),
    **{name: _intrinsic(name) for name in ("sqrt", "floor", "ceil")},
    "rsqrt": lambda code, x: compute(code, "div", 1, code.intrinsic("sqrt", x)),
    "round_to_even": _intrinsic("rint"),
    "round_away": _round_away,
    "max": lambda code, *pair: extreme_of(code, "max", pair),
    "min": lambda code, *pair: extreme_of(code, "min", pair),
    "clamp": lambda code, low, x, high: compute(code, "min", high, compute(code, "max", low, x)),
    **{name: functools.partial(_compare, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "is_finite": lambda code, x: compute(code, "lt", _absolute(code, x), np.inf),
    **{name: _instruction(i=name) for name in ("and", "or", "xor")},
    "not": lambda code, x: compute(code, "xor", x, -1),
    "shift_left": functools.partial(_shift, "shl"),
    "shift_right_logical": functools.partial(_shift, "lshr"),
    "shift_right_arithmetic": functools.partial(_shift, "ashr"),
    "clz": _intrinsic("ctlz", "i1 false"),
    "population_count": _intrinsic("ctpop"),
    "select_n": _select,
    "convert_element_type": _convert,
    "bitcast_convert_type": _reinterpret,
    "threefry": _threefry,
}
