"""Tracing a component's methods one by one, to see that each gives what the loop expects."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_tab.core.component import Component, naming, settable
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Agent, Clock, Decision, Environment, Transition
from jaxrl_tab.core.spaces import Box, Discrete
from jaxrl_tab.features import Active, Features
from jaxrl_tab.loop.metric import Metric
from jaxrl_tab.policies import FixedPolicy

_NEEDS_A_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)
_KINDS = {"whole": "iu", "real": "f", "numeric": "iuf", "boolean": "b", "any": "biuf"}


def expect(holds: Any, cause: str) -> None:
    if not holds:
        raise ConfigError(cause)


@contextlib.contextmanager
def blaming(owner: Any, part: str) -> Iterator[None]:
    """Turn whatever goes wrong inside into a `ConfigError` that names this part of `owner`."""
    name = owner.name if isinstance(owner, Metric) else type(owner).__name__
    try:
        with naming(f"{name}.{part}"):
            yield
    except ConfigError:
        raise
    except NotImplementedError as error:
        raise ConfigError(f"{name}.{part}: is not written") from error
    except _NEEDS_A_VALUE as error:
        raise ConfigError(
            f"{name}.{part}: uses a traced value in Python or NumPy. Write jnp.where in place of "
            "`if`, and declare a field static if a shape or a code path depends on it"
        ) from error
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise ConfigError(f"{name}.{part}: raised {type(error).__name__}: {cause}") from error


def traced(function: Callable[..., Any], *args: Any) -> Any:
    """The shapes that `function` gives. Tracing it twice shows whether it is pure."""
    (first, shapes), (second, _) = (
        jax.make_jaxpr(lambda *given: function(*given), return_shape=True)(*args) for _ in range(2)
    )
    one, other = (re.sub(r"0x\w+", "", str(program)) for program in (first, second))
    arrays = (pair for pair in zip(first.consts, second.consts, strict=False) if _is_numeric(*pair))
    expect(
        one == other and all(np.array_equal(*pair, equal_nan=True) for pair in arrays),
        "differs from one call to the next. Take random numbers from `key`, and keep all that "
        "changes in the state",
    )
    return shapes


def check_fields(component: Component) -> None:
    for name, spec in settable(type(component)).items():
        with blaming(component, name):
            value = getattr(component, name)
            if spec.static:
                hash(value)
                continue
            for leaf in jax.tree.leaves(value):
                cause = f"holds a {type(leaf).__name__}; declare it with fields.static"
                expect(isinstance(leaf, int | float | np.generic | np.ndarray | jax.Array), cause)


def check_environment(env: Any, key: Any) -> tuple[Any, Any, Any]:
    """Gives the shapes of the prepared environment, an observation and a state."""
    with blaming(env, "observation_space"):
        space = _with_traced_fields(lambda env: env.observation_space, env)
        expect(isinstance(space, Discrete | Box), f"must be a Discrete or a Box; got {space!r:.60}")
        if isinstance(space, Box):
            low, high = map(np.asarray, space)
            fits = low.ndim == 1 and low.shape == high.shape and (low <= high).all()
            expect(fits, "needs a low and a high bound for each dimension, in that order")
        else:
            _expect_count(space.size)
    with blaming(env, "num_actions"):
        _expect_count(actions := _with_traced_fields(lambda env: env.num_actions, env))
    with blaming(env, "draw"):
        drawn = traced(lambda env, key: env.draw(key), env, key)
        expect(isinstance(drawn, Environment), "must return an environment")
    with blaming(env, "prepare"):
        ready = traced(lambda env: env.prepare(), drawn)
        expect(isinstance(ready, Environment), "must return an environment")
    seen = ((), "whole") if isinstance(space, Discrete) else ((len(space.low),), "numeric")
    with blaming(env, "reset"):
        first = traced(lambda env, key: env.reset(key), ready, key)
        observation, state = _parts(first, "observation", "state")
        _expect_array("the observation", observation, *seen)
    with blaming(env, "step"):
        outcome = traced(lambda env, *args: env.step(*args), ready, key, state, _scalar(np.int32))
        outcome = _parts(outcome, "observation", "state", "reward", "terminated")
        _expect_alike("observation", observation, outcome[0])
        _expect_alike("state", state, outcome[1])
        _expect_array("the reward", outcome[2], (), "any")
        _expect_array("terminated", outcome[3], (), "boolean")
    with blaming(env, "legal_actions"):
        if (legal := traced(lambda env, at: env.legal_actions(at), ready, observation)) is not None:
            _expect_array("the mask", legal, (actions,), "boolean")
    return ready, observation, state


def check_features(features: Features, env: Any, observation: Any, key: Any) -> None:
    with blaming(features, "size"):
        _expect_count(size := _with_traced_fields(type(features).size, features, env))
    with blaming(features, "draw"):
        drawn = traced(type(features).draw, features, env, key)
    with blaming(features, "encode"):
        active = traced(type(features).encode, features, env, observation, drawn)
        expect(
            isinstance(active, Active) and (active.indices is None) != (active.vector is None),
            "must return Active(indices=...) or Active(vector=...)",
        )
        if active.vector is None:
            _expect_array("indices", active.indices, (max(active.indices.size, 1),), "whole")
        else:
            _expect_array("the vector", active.vector, (size,), "real")


def check_agent(agent: Agent, env: Any, observation: Any, key: Any) -> tuple[Any, Transition]:
    """Gives the shapes of its state and of a transition."""
    cls, clock = type(agent), Clock(_scalar(np.int32), _scalar(np.int32))
    with blaming(agent, "init"):
        state = traced(cls.init, agent, env, key)
    with blaming(agent, "act"):
        decision = traced(cls.act, agent, env, state, key, observation, clock)
        expect(isinstance(decision, Decision), "must return a Decision(action, probability)")
        _expect_array("the action", decision.action, (), "whole")
        _expect_array("the probability", decision.probability, (), "numeric")
    real, flag = _scalar(jnp.result_type(float)), _scalar(bool)
    outcome = real, observation, real, flag, flag
    step = Transition(
        observation, decision.action, *outcome, decision.probability, clock, decision.memo
    )
    if cls.learn_and_act is Agent.learn_and_act:
        with blaming(agent, "learn"):
            _expect_alike("state", state, traced(cls.learn, agent, env, state, key, step))
    else:
        with blaming(agent, "learn_and_act"):
            outcome = traced(cls.learn_and_act, agent, env, state, key, step)
            outcome = _parts(outcome, "state", "decision")
            _expect_alike("state", state, outcome[0])
            _expect_alike("decision", decision, outcome[1])
    with blaming(agent, "values"):
        values = traced(cls.values, agent, env, state, observation)
        _expect_array(
            "the estimate", values, (env.num_actions,) if jnp.ndim(values) else (), "real"
        )
    with blaming(agent, "weights"):
        weights = traced(cls.weights, agent, state)
        expect(getattr(weights, "ndim", 0) in (1, 2), "must be [feature] or [feature, action]")
    with blaming(agent, "diagnostics"):
        for name, value in traced(cls.diagnostics, agent, state).items():
            _expect_array(name, value, (), "any")
    if agent.predicts:
        with blaming(agent, "target_policy"):
            expect(isinstance(agent.target_policy(), FixedPolicy), "must return a FixedPolicy")
    return state, step


def check_metric(metric: Metric, at_bin_end: tuple[Any, ...], each_step: tuple[Any, ...]) -> None:
    """Takes the arguments of either kind of metric."""
    with blaming(metric, "at_bin_end" if metric.at_bin_end else "each_step"):
        read = metric.at_bin_end or metric.each_step
        if read is None or (metric.at_bin_end and metric.each_step):
            raise ConfigError("give exactly one of at_bin_end and each_step")
        value = traced(read, *(at_bin_end if metric.at_bin_end else each_step))
        _expect_array("the value", value, (), "any")


def _with_traced_fields(function: Callable[..., Any], *args: Any) -> Any:
    """A Python value that `function` must find without knowing any number that can be swept."""
    found = []
    jax.eval_shape(lambda *given: found.append(function(*given)), *args)
    return found[0]


def _scalar(dtype: Any) -> Any:
    return jax.ShapeDtypeStruct((), dtype)


def _is_numeric(*values: Any) -> bool:
    return not any(jax.dtypes.issubdtype(v.dtype, jax.dtypes.prng_key) for v in values)


def _shown(value: Any) -> str:
    is_array = hasattr(value, "shape") and hasattr(value, "dtype")
    return f"{value.dtype}{list(value.shape)}" if is_array else f"a {type(value).__name__}"


def _parts(result: Any, *names: str) -> Any:
    fits = type(result) in (tuple, list) and len(result) == len(names)
    expect(fits, f"must return ({', '.join(names)})")
    return result


def _expect_count(value: Any) -> None:
    cause = "must be a Python int above 0, which follows from static fields alone"
    expect(isinstance(value, int | np.integer) and value > 0, f"{cause}; got {value!r:.60}")


def _expect_array(what: str, value: Any, shape: tuple[int, ...], kind: str) -> None:
    fits = getattr(value, "shape", None) == shape and value.dtype.kind in _KINDS[kind]
    form = f"an array of shape {list(shape)}" if shape else "a scalar"
    typed = "" if kind == "any" else f" of {kind} type"
    expect(fits, f"{what} must be {form}{typed}; got {_shown(value)}")


def _expect_alike(what: str, before: Any, after: Any) -> None:
    structure: Any = jax.tree.structure(before)
    expect(
        structure == jax.tree.structure(after),
        f"the {what} must keep its structure; {_shown(before)} became {_shown(after)}",
    )
    for (path, old), new in zip(
        jax.tree.leaves_with_path(before), jax.tree.leaves(after), strict=True
    ):
        place, old, new = what + jax.tree_util.keystr(path), _shown(old), _shown(new)
        expect(old == new, f"{place} must keep its type and shape; {old} became {new}")
