"""Fields that several agents have, each declared once."""

from typing import Any

from jaxrl_tab import schedules
from jaxrl_tab.core import fields
from jaxrl_tab.policies import Policy, as_policy


def step_size(default: Any) -> Any:
    """Declare `alpha`."""
    return schedules.scheduled(default, 0, doc="Step size.")


def acting_policy(default: Policy) -> Any:
    """Declare a control agent's `policy`."""
    return fields.part(default, Policy, coerce=as_policy, doc="How it acts.")


def behavior_policy(kind: type[Policy]) -> Any:
    """Declare `behavior`."""
    doc = "The policy that acts, if not `policy`."
    return fields.part(None, kind, coerce=as_policy, doc=doc, kw_only=True)


def trace_lambda(default: float) -> Any:
    """Declare `lam` for an agent with a trace."""
    return fields.number(default, 0, 1, doc="Trace decay, λ.")


def fixed(value: Any) -> Any:
    """Declare that the rule leaves no choice in an inherited field, so that none can be given."""
    return fields.declare(fields.Spec(static=value is None), value, init=False, repr=False)
