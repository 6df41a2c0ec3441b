"""The declaration of a curve to record, and how one is read."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from jaxrl_tab.core.blame import blaming, expect, expect_array, watching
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


def blaming_metric(metric: Metric) -> contextlib.AbstractContextManager[None]:
    """Put whatever goes wrong inside down to the function that reads `metric`."""
    return blaming(metric.name, "at_bin_end" if metric.at_bin_end else "each_step")


def check_kind(metric: Metric) -> None:
    with blaming_metric(metric):
        is_one = bool(metric.at_bin_end) != bool(metric.each_step)
        expect(is_one, "give exactly one of at_bin_end and each_step")


def measure(metric: Metric, *args: Any) -> Any:
    """The value of either kind of metric, given its arguments."""
    with blaming_metric(metric):
        read: Any = metric.at_bin_end or metric.each_step
        with watching():
            value = read(*args)
        shaped = np.asarray(value) if isinstance(value, int | float) else value
        expect_array("the value", shaped, (), "any")
    return value
