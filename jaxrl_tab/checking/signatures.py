"""Tracing a component's methods one by one, to see that each gives what the loop expects."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_tab.core.authorship import has_users_code, is_ours
from jaxrl_tab.core.blame import blaming, expect, expect_array, type_text
from jaxrl_tab.core.component import Component, is_traced, settable
from jaxrl_tab.core.conversions import forget_conversions
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import (
    Agent,
    Clock,
    Decision,
    Environment,
    Transition,
    action_box,
    blank_action,
    changes_with_time,
    model_or_none,
)
from jaxrl_tab.core.spaces import Box, Discrete
from jaxrl_tab.features import Active, Features
from jaxrl_tab.policies import FixedPolicy

_TAKEN_FROM_THE_PREPARED = (
    *("reset", "step", "legal_actions"),
    *("events", "starting_anywhere", "at_step"),
)


def traced(function: Callable[..., Any], owner: Any, *args: Any) -> Any:
    """The shapes that `function(owner, *args)` gives. Tracing it twice shows whether it is pure."""

    def trace() -> tuple[Any, Any]:
        return jax.make_jaxpr(lambda *given: function(*given), return_shape=True)(owner, *args)

    first, shapes = trace()
    if is_ours(function) and not has_users_code(owner):
        return shapes
    second, _ = trace()
    forget_conversions(second)
    one, other = (re.sub(r"0x\w+", "", str(program)) for program in (first, second))
    arrays = (pair for pair in zip(first.consts, second.consts, strict=False) if _is_known(*pair))
    expect(
        one == other and all(np.array_equal(*pair, equal_nan=True) for pair in arrays),
        "differs from one call to the next. Take random numbers from `key`, and keep all that "
        "changes in the state",
    )
    return shapes


def check_untraced(env: Environment, agent: Agent) -> None:
    """The checks that call none of their methods."""
    check_fields(env)
    check_fields(agent)
    with blaming(agent, "predicts"):
        expect(isinstance(agent.predicts, bool), "must be True or False")
    if is_ours(_author(type(agent), "learn_and_act")):  # no built-in one calls `learn`
        _refuse_an_idle_learn(agent)


def check_fields(component: Component) -> None:
    for name, spec in settable(type(component)).items():
        with blaming(component, name):
            value = getattr(component, name)
            if spec.static:
                hash(value)
                continue
            for leaf in jax.tree.leaves(value, is_leaf=lambda node: isinstance(node, Component)):
                if isinstance(leaf, Component):
                    check_fields(leaf)
                    continue
                cause = f"holds a {type(leaf).__name__}; declare it with fields.static"
                expect(isinstance(leaf, int | float | complex) or hasattr(leaf, "dtype"), cause)


def check_environment(env: Any) -> tuple[Any, Any, Any]:
    """Gives the shapes of the prepared environment, an observation and a state."""
    key = _key()
    with blaming(env, "observation_space"):
        space = _with_traced_fields(lambda env: env.observation_space, env)
        _expect_space(space)
    actions = _checked_actions(env)
    with blaming(env, "draw"):
        drawn = traced(lambda env, key: env.draw(key), env, key)
        expect(isinstance(drawn, Environment), "must return an environment")
    with blaming(env, "prepare"):
        ready = traced(lambda env: env.prepare(), drawn)
        expect(isinstance(ready, Environment), "must return an environment")
    _check_taken_over(env, ready)
    if changes_with_time(ready):
        with blaming(env, "at_step"):
            now = traced(lambda env, step: env.at_step(step), ready, _scalar(np.int32))
            expect(isinstance(now, Environment), "must return an environment")
    seen = ((), "whole") if isinstance(space, Discrete) else ((len(space.low),), "numeric")
    with blaming(env, "reset"):
        first = traced(lambda env, key: env.reset(key), ready, key)
        observation, state = _parts(first, "observation", "state")
        expect_array("the observation", observation, *seen)
    with blaming(env, "step"):
        action = jax.eval_shape(blank_action, env)
        outcome = traced(lambda env, *args: env.step(*args), ready, key, state, action)
        outcome = _parts(outcome, "observation", "state", "reward", "terminated")
        _expect_alike("observation", observation, outcome[0], may_narrow=True)
        _expect_alike("state", state, outcome[1], may_narrow=True)
        expect_array("the reward", outcome[2], (), "any")
        expect_array("terminated", outcome[3], (), "boolean")
    with blaming(env, "legal_actions"):
        if (legal := traced(lambda env, at: env.legal_actions(at), ready, observation)) is not None:
            expect(actions, "must give None, as actions are continuous")
            expect_array("the mask", legal, (actions,), "boolean")
    return ready, observation, state


def _checked_actions(env: Any) -> Any:
    """Gives their number, or `None` if they are continuous."""
    space = None
    if type(env).action_space is not Environment.action_space:
        with blaming(env, "action_space"):
            space = _with_traced_fields(lambda env: env.action_space, env)
            if isinstance(space, Box) or type(env).num_actions is Environment.num_actions:
                _expect_space(space)
    if isinstance(space, Box):
        return None
    with blaming(env, "num_actions"):
        _expect_count(count := _with_traced_fields(lambda env: env.num_actions, env))
        agrees = not isinstance(space, Discrete) or space.size == count
        expect(agrees, f"is {count}, but action_space is {space}")
    return count


def check_model(env: Any) -> None:
    with blaming(env, "model"):
        model = traced(lambda env, key: model_or_none(env.draw(key)), env, _key())
        expect(model is None or isinstance(model, Model), "must return a Model")


def has_events(env: Environment) -> bool:
    with blaming(env, "events"):
        expect(isinstance(env.events, Mapping), "must be a dict of functions, by name")
    return bool(env.events)


def check_events(env: Environment, ready: Any, step: Transition) -> None:
    def counts(env: Environment, step: Transition) -> dict[str, Any]:
        return {name: count(step) for name, count in env.events.items()}

    with blaming(env, "events"):
        _expect_scalars(traced(counts, ready, step))


def check_arrangement(agent: Agent, env: Any) -> Any:
    """Gives the shapes of the environment that the agent is to meet."""
    if type(agent).arrange is Agent.arrange:
        return env
    with blaming(agent, "arrange"):
        arranged = traced(type(agent).arrange, agent, env)
        expect(isinstance(arranged, Environment), "must return an environment")
    return arranged


def check_features(features: Features, env: Any, observation: Any) -> None:
    with blaming(features, "size"):
        _expect_count(size := _with_traced_fields(type(features).size, features, env))
    with blaming(features, "draw"):
        drawn = traced(type(features).draw, features, env, _key())
    with blaming(features, "encode"):
        active = traced(type(features).encode, features, env, observation, drawn)
        expect(
            isinstance(active, Active) and (active.indices is None) != (active.vector is None),
            "must return Active(indices=...) or Active(vector=...)",
        )
        if active.vector is None:
            expect_array("indices", active.indices, (max(active.indices.size, 1),), "whole")
        else:
            expect_array("the vector", active.vector, (size,), "real")


def check_agent(agent: Agent, env: Any, observation: Any) -> tuple[Any, Transition]:
    """Gives the shapes of its state and of a transition."""
    cls, key, clock = type(agent), _key(), Clock(_scalar(np.int32), _scalar(np.int32))
    with blaming(agent, "init"):
        state = traced(cls.init, agent, env, key)
    if cls.begin_episode is not Agent.begin_episode:
        with blaming(agent, "begin_episode"):
            _expect_alike("state", state, traced(cls.begin_episode, agent, env, state, key, clock))
    with blaming(agent, "act"):
        decision = traced(cls.act, agent, env, state, key, observation, clock)
        expect(isinstance(decision, Decision), "must return a Decision(action, probability)")
        box = _with_traced_fields(action_box, env)
        form = ((len(box.low),), "real") if box else ((), "whole")
        expect_array("the action", decision.action, *form)
        expect_array("the probability", decision.probability, (), "numeric")
    real, flag = _scalar(jnp.result_type(float)), _scalar(bool)
    outcome = real, observation, real, flag, flag
    step = Transition(
        observation, decision.action, *outcome, decision.probability, clock, decision.memo
    )
    if cls.learn_and_act is Agent.learn_and_act:
        with blaming(agent, "learn"):
            _expect_alike("state", state, traced(cls.learn, agent, env, state, key, step))
    else:
        _check_learn_and_act(agent, env, state, step, decision)
    with blaming(agent, "weights"):
        expect(traced(cls.weights, agent, state) is not None, "must return arrays; got None")
    with blaming(agent, "diagnostics"):
        _expect_scalars(traced(cls.diagnostics, agent, state))
    if cls.values is not Agent.values:  # only some metrics need it
        check_values(agent, env, state, observation)
    if agent.predicts:
        with blaming(agent, "target_policy"):
            if cls.target_policy is not Agent.target_policy:
                policy = agent.target_policy()
                expect(isinstance(policy, FixedPolicy), "must return a FixedPolicy")
    return state, step


def check_values(agent: Agent, env: Any, state: Any, observation: Any) -> None:
    with blaming(agent, "values"):
        values = traced(type(agent).values, agent, env, state, observation)
        has_several = jnp.ndim(values) and not _with_traced_fields(action_box, env)
        shape = (env.num_actions,) if has_several else ()
        expect_array("the estimate", values, shape, "real")


def _check_learn_and_act(agent: Agent, env: Any, state: Any, step: Any, decision: Any) -> None:
    calls = []

    def learn_and_act(agent: Agent, *args: Any) -> Any:
        def learn(*args: Any, **options: Any) -> Any:
            calls.append(True)
            return agent.learn(*args, **options)

        return agent.unchecked(learn=learn).learn_and_act(*args)

    with blaming(agent, "learn_and_act"):
        outcome = traced(learn_and_act, agent, env, state, _key(), step)
        outcome = _parts(outcome, "state", "decision")
        _expect_alike("state", state, outcome[0])
        _expect_alike("decision", decision, outcome[1])
    if not calls:
        _refuse_an_idle_learn(agent)


def _refuse_an_idle_learn(agent: Agent) -> None:
    ahead, author = (_author(type(agent), name) for name in ("learn_and_act", "learn"))
    if ahead is not Agent and author not in ahead.__mro__[1:]:
        cause = f"is never called, as the loop calls {ahead.__name__}.learn_and_act in its place"
        raise agent.error("learn", f"{cause}; write that, or subclass an agent that has none")


def _check_taken_over(env: Environment, ready: Environment) -> None:
    """Refuse a method that the loop would pass over, by asking what `prepare` returns."""
    preparer = _author(type(env), "prepare")
    for name in _TAKEN_FROM_THE_PREPARED:
        author = _author(type(env), name)
        if author not in preparer.__mro__ and not isinstance(ready, author):
            cause = f"is never called, as `prepare` hands the steps to a {type(ready).__name__}"
            remedy = "use rl.envs.Switching" if name == "at_step" else "change `model`"
            raise env.error(name, f"{cause}; {remedy}, or have `prepare` return self")


def _author(cls: type, method: str) -> type:
    return next(base for base in cls.__mro__ if method in vars(base))


def _key() -> Any:
    return jax.eval_shape(jax.random.key, 0)


def _with_traced_fields(function: Callable[..., Any], *args: Any) -> Any:
    """A Python value that `function` must find without knowing any number that can be swept."""
    found = []
    jax.eval_shape(lambda *given: found.append(function(*given)), *args)
    return found[0]


def _scalar(dtype: Any) -> Any:
    return jax.ShapeDtypeStruct((), dtype)


def _is_known(*values: Any) -> bool:
    has_keys = any(jax.dtypes.issubdtype(v.dtype, jax.dtypes.prng_key) for v in values)
    return not (has_keys or is_traced(values))


def _parts(result: Any, *names: str) -> Any:
    fits = type(result) in (tuple, list) and len(result) == len(names)
    expect(fits, f"must return ({', '.join(names)})")
    return result


def _expect_space(space: Any) -> None:
    expect(isinstance(space, Discrete | Box), f"must be a Discrete or a Box; got {space!r:.60}")
    if isinstance(space, Box):
        shape = np.shape(space.low)
        fits = len(shape) == 1 and shape == np.shape(space.high)
        fits = fits and (is_traced(space) or bool(np.less_equal(*space).all()))
        expect(fits, "needs a low and a high bound for each dimension, in that order")
    else:
        _expect_count(space.size)


def _expect_count(value: Any) -> None:
    cause = "must be a Python int above 0, which follows from static fields alone"
    expect(isinstance(value, int | np.integer) and value > 0, f"{cause}; got {value!r:.60}")


def _expect_scalars(named: Any) -> None:
    expect(isinstance(named, dict), f"must give a dict, by name; got {type_text(named)}")
    for name, value in named.items():
        expect_array(name, value, (), "any")


def _changed_part(place: str, before: Any, after: Any) -> str | None:
    """In words, the innermost named part whose structure differs, if any does."""
    structure: Any = jax.tree.structure(before)
    if structure == jax.tree.structure(after):
        return None
    names = getattr(before, "_fields", ()) if type(before) is type(after) else ()
    changes = (_changed_part(f"{place}.{n}", getattr(before, n), getattr(after, n)) for n in names)
    whole = f"{place} was {type_text(before)}, and became {type_text(after)}"
    return next(filter(None, changes), whole)


def _expect_alike(what: str, before: Any, after: Any, may_narrow: bool = False) -> None:
    if change := _changed_part(what, before, after):
        raise ConfigError(f"the {what} must keep its structure; {change}")
    for (path, old), new in zip(
        jax.tree.leaves_with_path(before), jax.tree.leaves(after), strict=True
    ):
        if may_narrow and _is_known(old, new) and jnp.result_type(old, new) == old.dtype:
            new = jax.ShapeDtypeStruct(new.shape, old.dtype)
        place, old, new = what + jax.tree_util.keystr(path), type_text(old), type_text(new)
        expect(old == new, f"{place} must keep its type and shape; {old} became {new}")
