"""The declaration of a curve to record, and how one is read."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.core.authorship import is_ours
from jaxrl_tab.core.blame import blaming, expect, type_text, watching
from jaxrl_tab.core.conversions import forget_conversions_in
from jaxrl_tab.core.protocols import Agent, Environment, Transition


class Metric(NamedTuple):
    """A curve to record, where a function of `(env, agent, agent_state)` is not enough.

    Make one to measure at every step, to name the axes of an array, or to compare a run with an
    answer that is worked out only once. Give exactly one of `at_bin_end` and `each_step`.

    Attributes:
        name: The curve's name in the result.
        at_bin_end: A function of `(env, agent, agent_state, reference)` that gives a number or
            an array. It is read as each bin ends.
        each_step: A function of `(env, env_state, transition, reference)` that gives a number or
            an array. It is averaged over the bin's steps.
        solve: A function of `(env, agent)` that gives the `reference`, once for each task. It must
            not depend on the agent's numeric fields, as a sweep of those shares one reference.
        axes: A name for each axis of its value, or `()` for a number. By default they are named by
            their sizes, as `state`, `feature` or `action`.
        cumulative: Whether `each_step` is summed over the whole run so far, and not averaged.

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
    axes: tuple[str, ...] | None = None
    cumulative: bool = False


class Occurrence(NamedTuple):
    """A value of `each_step` that counts 1 at this `entry` of an array, and touches no other."""

    entry: tuple[Array, ...]
    shape: tuple[int, ...]


def blaming_metric(metric: Metric) -> contextlib.AbstractContextManager[None]:
    """Put whatever goes wrong inside down to the function that reads `metric`."""
    return blaming(metric.name, "at_bin_end" if metric.at_bin_end else "each_step")


def check_kind(metric: Metric) -> None:
    with blaming_metric(metric):
        is_one = bool(metric.at_bin_end) != bool(metric.each_step)
        expect(is_one, "give exactly one of at_bin_end and each_step")
        expect(metric.each_step or not metric.cumulative, "only each_step can be cumulative")
        if (axes := metric.axes) is not None:
            are_names = isinstance(axes, tuple) and all(isinstance(axis, str) for axis in axes)
            is_valid = are_names and all(map(str.isidentifier, axes)) and len({*axes}) == len(axes)
            expect(is_valid, f"axes must be distinct names, as in ('state', 'action'); got {axes}")


def measure(metric: Metric, *args: Any) -> Any:
    """The value of either kind of metric, given its arguments."""
    with blaming_metric(metric):
        read: Any = metric.at_bin_end or metric.each_step
        if not is_ours(getattr(read, "function", read)) and not jax.config.jax_disable_jit:
            forget_conversions_in(lambda: read(*args))
        with watching():
            value = read(*args)
        if not isinstance(value, Occurrence):
            _check_value(metric, np.asarray(value) if isinstance(value, int | float) else value)
    return value


def blank(metric: Metric, read: Callable[[], Any]) -> Array:
    """Zeros like the values that `read` gives for `metric`: floats, or whole numbers for counts."""
    found = [jax.ShapeDtypeStruct((), jnp.result_type(float))]

    def note() -> None:
        value = read()
        dtype = jnp.int32 if isinstance(value, Occurrence) else found[0].dtype
        found.append(jax.ShapeDtypeStruct(getattr(value, "shape", ()), dtype))

    if metric.axes != ():
        # A real fault comes again when it is read. With no `jit`, code may branch on its values.
        with contextlib.suppress(Exception), jax.disable_jit(False):
            jax.eval_shape(note)
    return jnp.zeros_like(found[-1])


def _check_value(metric: Metric, value: Any) -> None:
    is_numeric = getattr(getattr(value, "dtype", None), "kind", "?") in "biuf"
    expect(is_numeric, f"the value must be a number or an array; got {type_text(value)}")
    if metric.axes is not None:
        cause = f"the value is {type_text(value)}, and its axes are given as {metric.axes}"
        expect(value.ndim == len(metric.axes), cause)
