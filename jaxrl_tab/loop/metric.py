"""The declaration of a curve to record."""

from collections.abc import Callable
from typing import Any, NamedTuple

from jax import Array

from jaxrl_tab.core.protocols import Agent, Environment, Transition


class Metric(NamedTuple):
    """A curve to record.

    `solve(env, agent)` gives an exact reference, once for each task. It must not depend on the
    agent's numeric fields. Then either `at_bin_end(env, agent, agent_state, reference)` is read
    once a bin, or `each_step(env, env_state, transition, reference)` is averaged over the bin.
    """

    name: str
    at_bin_end: Callable[[Environment, Agent, Any, Any], Array] | None = None
    each_step: Callable[[Environment, Any, Transition, Any], Array] | None = None
    solve: Callable[[Environment, Agent], Any] | None = None
