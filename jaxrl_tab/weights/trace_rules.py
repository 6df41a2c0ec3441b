"""What a visit does to a trace, and which rows of the trace that can touch."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.features import Active
from jaxrl_tab.features.vectors import as_vector
from jaxrl_tab.kernels import accumulating_trace, replacing_trace
from jaxrl_tab.weights.plain import for_each_row

TraceRule = Callable[[Array, Array], Array]


def clearing_trace(active: Active) -> TraceRule:
    """z ← x for every action of these features."""
    if active.vector is None:
        return _overwriting
    is_active = active.vector[:, None] != 0
    return lambda trace, features: jnp.where(is_active, features, trace)


def marked_features(rule: TraceRule, active: Active, size: int, actions: int) -> Active:
    """`active`, written out in full if the `rule` also changes the trace of other features."""
    is_known = rule in (accumulating_trace, replacing_trace, _overwriting)
    if is_known or active.indices is None or _spares_others(rule, (active.width, actions)):
        return active
    return Active(vector=as_vector(active, size))


def spread_over(size: Any, active: Active, marked: Active) -> Any:
    """A scalar, or a number for each `active` feature, shaped to multiply the `marked` rows."""
    by_row = for_each_row(size, active.width)
    if marked is active or not jnp.ndim(by_row):
        return by_row
    return jnp.zeros((marked.width, 1)).at[active.indices].set(by_row)


def _overwriting(trace: Array, features: Array) -> Array:
    return features


def _spares_others(rule: TraceRule, shape: tuple[int, int]) -> bool:
    """Whether rule(z, 0) is z, with stand-ins for any traced numbers that the rule uses."""
    trace = np.linspace(2**-10, 1 - 2**-10, np.prod(shape), dtype=jnp.result_type(float))
    arguments = trace.reshape(shape), np.zeros_like(trace).reshape(shape)
    closed = jax.make_jaxpr(lambda *given: rule(*given))(*arguments)
    with jax.core.eval_context():
        return all(
            np.array_equal(jax.core.eval_jaxpr(closed.jaxpr, consts, *arguments)[0], arguments[0])
            for consts in ([_stand_in(x, value) for x in closed.consts] for value in (0.25, 3))
        )


def _stand_in(const: Array, value: float) -> Array | np.ndarray:
    return np.full(const.shape, value, const.dtype) if isinstance(const, jax.core.Tracer) else const
