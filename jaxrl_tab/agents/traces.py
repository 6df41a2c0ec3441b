"""What agents with eligibility traces share."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels, schedules
from jaxrl_tab.agents.linear import LinearAgent, LinearState
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Decision, Transition
from jaxrl_tab.features import Active
from jaxrl_tab.weights import with_traces
from jaxrl_tab.weights.trace_rules import clearing_trace

_RULES = {  # each for the active features
    "accumulating": lambda active: kernels.accumulating_trace,
    "replacing": lambda active: kernels.replacing_trace,
    "clearing": clearing_trace,
}


class LambdaAgent(LinearAgent, base=True):
    """A linear agent whose weights have a trace."""

    lam: float = fields.number(0.9, 0, 1, doc="Trace decay, λ.")

    def hold(self, table: Array, example: Active) -> Any:
        return with_traces(table, example)

    def decay(self, step: Transition, kept: Any = 1.0) -> Array:
        """`kept` · γλ, or 0 if the episode has ended, by termination or by a cut-off."""
        return jnp.where(step.last, 0, kept * step.discount * self.lam)


class TraceAgent(LambdaAgent, base=True):
    """A linear agent that spreads each error back along its trace."""

    trace: str = fields.choice("accumulating", tuple(_RULES), doc="What a visit does to the trace.")

    def mark(
        self, state: LinearState, step: Transition, size: Any = 1.0
    ) -> tuple[LinearState, Array]:
        """z ← z + `size` · x, or that alone where it replaces. Also gives the step size.

        A step size that counts visits belongs to the visit, so it goes into the trace instead.
        """
        state, alpha = self.visit(state, step)
        if schedules.counts_visits(self.alpha):
            size, alpha = size * alpha, jnp.ones(())
        rule = _RULES[self.trace](step.memo.active)
        weights = state.weights.mark(step.memo, self.column(step), rule, size)
        return state._replace(weights=weights), alpha

    def follow(
        self,
        state: LinearState,
        step: Transition,
        change: Array,
        following: Decision,
        kept: Any = 1.0,
    ) -> tuple[LinearState, Decision]:
        """w ← w + `change` · z, then z ← `kept` · γλz, or 0 if the episode has ended."""
        weights, reading = state.weights.follow(change, self.decay(step, kept), following.memo)
        return state._replace(weights=weights), following._replace(memo=reading)
