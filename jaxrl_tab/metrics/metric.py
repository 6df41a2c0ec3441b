"""The declaration of a curve to record, and how one is read."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxrl_tab.core.authorship import is_ours
from jaxrl_tab.core.blame import blaming, expect, expect_array, watching
from jaxrl_tab.core.conversions import forget_conversions_in
from jaxrl_tab.core.protocols import Agent, Environment, Transition


class Metric(NamedTuple):
    """A curve to record, where a function of `(env, agent, agent_state)` is not enough.

    Make one to measure at every step, or to compare a run with an answer that is worked out only
    once. Give exactly one of `at_bin_end` and `each_step`.

    Attributes:
        name: The curve's name in the result.
        at_bin_end: A function of `(env, agent, agent_state, reference)` that gives one number. It
            is read as each bin ends.
        each_step: A function of `(env, env_state, transition, reference)` that gives one number.
            It is averaged over the bin's steps.
        solve: A function of `(env, agent)` that gives the `reference`, once for each task. It must
            not depend on the agent's numeric fields, as a sweep of those shares one reference.

    Examples:
        >>> import jaxrl_tab as rl
        >>> def fell(env, env_state, transition, reference):
        ...     return transition.reward == -100
        >>> falls = rl.Metric("falls", each_step=fell)
        >>> study = rl.Study(rl.envs.CliffWalking(), rl.agents.Sarsa(), steps=100, metrics=[falls])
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
        if not is_ours(getattr(read, "function", read)) and not jax.config.jax_disable_jit:
            forget_conversions_in(lambda: read(*args))
        with watching():
            value = read(*args)
        shaped = np.asarray(value) if isinstance(value, int | float) else value
        expect_array("the value", shaped, (), "any")
    return value
