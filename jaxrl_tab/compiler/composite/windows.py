"""Pooling and convolution, as a loop over the places in a window."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import jaxpr_as_fun

from jaxrl_tab.compiler.composite.loops import loop, read

type Sizes = Sequence[int]
type Padding = Sequence[tuple[int, int]]


class Windows:
    """Every window over an array."""

    def __init__(
        self,
        array: Array,
        filler: Array,
        *,
        window_dimensions: Sizes,
        window_strides: Sizes,
        padding: Padding,
        base_dilation: Sizes,
        window_dilation: Sizes,
    ) -> None:
        gaps = [(*ends, step - 1) for ends, step in zip(padding, base_dilation, strict=True)]
        self.padded = lax.pad(array, filler, gaps)
        self.window, self.strides = window_dimensions, window_strides
        self.dilation = window_dilation
        self.spans = [
            max(size - (width - 1) * step, 0)
            for size, width, step in zip(self.padded.shape, self.window, self.dilation, strict=True)
        ]
        self.shape = tuple(
            -(-span // stride) for span, stride in zip(self.spans, self.strides, strict=True)
        )
        self.places = math.prod(self.window) if all(self.shape) else 0

    def entries(self, place: Array) -> Array:
        """One entry of each window. Places are counted in row-major order."""
        corner = [
            lax.rem(lax.div(place, np.int32(math.prod(self.window[axis + 1 :]))), np.int32(width))
            * self.dilation[axis]
            for axis, width in enumerate(self.window)
        ]
        block = lax.dynamic_slice(self.padded, corner, self.spans, allow_negative_indices=False)
        return lax.slice(block, (0,) * block.ndim, block.shape, self.strides)


def reduce_window(*operands: Array, jaxpr: Any, consts: Sequence[Any], **layout: Any) -> Any:
    """The operands are the arrays, and then an initial value for each."""
    if consts:
        raise NotImplementedError("a reduction over windows that closes over arrays")
    count = len(operands) // 2
    combine = jaxpr_as_fun(jaxpr)
    for _ in operands[0].shape:
        combine = jax.vmap(combine)
    return _pool(combine, operands[:count], operands[count:], layout)


def reduce_window_sum(operand: Array, **layout: Any) -> Array:
    return _pool_one(lax.add, operand, 0, layout)


def reduce_window_max(operand: Array, **layout: Any) -> Array:
    return _pool_one(lax.max, operand, _limits(operand.dtype)[0], layout)


def reduce_window_min(operand: Array, **layout: Any) -> Array:
    return _pool_one(lax.min, operand, _limits(operand.dtype)[1], layout)


def conv_general_dilated(
    lhs: Array,
    rhs: Array,
    *,
    window_strides: Sizes,
    padding: Padding,
    lhs_dilation: Sizes,
    rhs_dilation: Sizes,
    dimension_numbers: lax.ConvDimensionNumbers,
    feature_group_count: int,
    batch_group_count: int,
    preferred_element_type: Any,
    **_hints: Any,
) -> Array:
    dtype = lhs.dtype if preferred_element_type is None else preferred_element_type
    signal = lhs.transpose(dimension_numbers.lhs_spec).astype(dtype)
    filters = rhs.transpose(dimension_numbers.rhs_spec).astype(dtype)
    outputs, inputs, *window = filters.shape
    windows = Windows(
        signal,
        jnp.zeros((), dtype),
        window_dimensions=(1, 1, *window),
        window_strides=(1, 1, *window_strides),
        padding=((0, 0), (0, 0), *padding),
        base_dilation=(1, 1, *lhs_dilation),
        window_dilation=(1, 1, *rhs_dilation),
    )
    batch, space = len(signal) // batch_group_count, windows.shape[2:]
    groups = batch_group_count * feature_group_count  # one of the two is 1
    taps = filters.reshape(groups, outputs // groups, inputs, math.prod(window)).transpose(
        3, 0, 1, 2
    )

    def add_tap(place: Array, total: Array) -> Array:
        entries = windows.entries(place)
        entries = entries.reshape(batch_group_count, batch, feature_group_count, inputs, *space)
        entries = entries.swapaxes(0, 1).reshape(batch, groups, inputs, *space)
        return total + jnp.einsum("goi,bgi...->bgo...", read(taps, place), entries)

    zeros = jnp.zeros((batch, groups, outputs // groups, *space), dtype)
    result = loop(0, windows.places, add_tap, zeros).reshape(batch, outputs, *space)
    return result.transpose(np.argsort(dimension_numbers.out_spec).tolist())


def _pool(
    combine: Callable[..., list[Array]],
    arrays: Sequence[Array],
    initial: Sequence[Array],
    layout: dict[str, Any],
) -> list[Array]:
    windows = [Windows(*pair, **layout) for pair in zip(arrays, initial, strict=True)]

    def include(place: Array, totals: list[Array]) -> list[Array]:
        return combine(*totals, *(each.entries(place) for each in windows))

    totals = [jnp.broadcast_to(value, windows[0].shape) for value in initial]
    return loop(0, windows[0].places, include, totals)


def _pool_one(
    combine: Callable[[Array, Array], Array], array: Array, identity: float, layout: dict[str, Any]
) -> Array:
    initial = jnp.array(identity, array.dtype)
    return _pool(lambda total, entry: [combine(total, entry)], [array], [initial], layout)[0]


def _limits(dtype: np.dtype) -> tuple[float, float]:
    if dtype == jnp.bool_:
        return False, True
    if jnp.issubdtype(dtype, jnp.integer):
        return jnp.iinfo(dtype).min, jnp.iinfo(dtype).max
    return -math.inf, math.inf
