"""What agents with eligibility traces share."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.core import fields
from jaxrl_tab.core.errors import unknown
from jaxrl_tab.core.protocols import Transition
from jaxrl_tab.features import Active
from jaxrl_tab.weights.trace_rules import TraceRule, clearing_trace

_RULES = {  # each for the active features
    "accumulating": lambda active: kernels.accumulating_trace,
    "replacing": lambda active: kernels.replacing_trace,
    "clearing": clearing_trace,
}


def trace_kind() -> Any:
    """Declare `trace`."""
    return fields.choice("accumulating", tuple(_RULES), doc="What a visit does to the trace.")


def trace_rule(kind: str, active: Active) -> TraceRule:
    """The rule that a `kind` of trace stands for."""
    if kind not in _RULES:
        raise unknown("trace", kind, _RULES)
    return _RULES[kind](active)


def trace_decay(step: Transition, lam: Any, kept: Any = 1.0) -> Array:
    """The factor by which a trace decays after a step. No trace outlives its episode.

    Args:
        step: The transition, which gives γ.
        lam: λ, a scalar.
        kept: A further factor, such as the next action's importance ratio, or 0 to cut the trace.

    Returns:
        `kept` · γλ, or 0 if the episode has ended, by termination or by a cut-off.
    """
    return jnp.where(step.last, 0, kept * step.discount * lam)
