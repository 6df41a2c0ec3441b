"""Checking users' components before a study or a run takes them. Built-in ones cost nothing."""

import contextlib
import contextvars
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax

from jaxrl_tab.checking import signatures
from jaxrl_tab.checking.sampled_models import check_sampled_model
from jaxrl_tab.core.authorship import has_users_code
from jaxrl_tab.core.blame import blaming, expect, explaining
from jaxrl_tab.core.component import check_one_setting, structure_of
from jaxrl_tab.core.protocols import Agent, Environment, Transition, action_box
from jaxrl_tab.core.spaces import Box, Discrete
from jaxrl_tab.core.tracing import in_edition, new_edition
from jaxrl_tab.envs.finite import FiniteEnvironment
from jaxrl_tab.envs.switching import Switching, tasks_of
from jaxrl_tab.features import Features
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.task import Task
from jaxrl_tab.metrics.metric import Metric

_shared_edition = contextvars.ContextVar[int | None]("shared_edition", default=None)


class Shapes(NamedTuple):
    """What the loop passes between an environment and an agent. `env` is as the agent meets it."""

    env: Environment
    env_state: Any
    agent_state: Any
    step: Transition


@contextlib.contextmanager
def checking_once() -> Iterator[None]:
    """Inside, users' code is taken not to change, so components of one structure share a check."""
    with _shared_edition.set(new_edition()):
        yield


def checked_task(
    env: Environment, agent: Agent, budget: Budget, metrics: tuple[Metric, ...]
) -> Task:
    """The task of these parts, once they are known to work together."""
    check_one_setting("env", env, Environment)
    check_one_setting("agent", agent, Agent)
    check_pairing(env, agent, metrics)
    for task in tasks_of(env):
        if has_users_code(task) and isinstance(task, FiniteEnvironment):
            check_sampled_model(_edition(), task)
    return Task(env, agent, budget, metrics)


def check_pairing(env: Environment, agent: Agent, metrics: tuple[Metric, ...] = ()) -> None:
    """Refuse an agent that does not suit `env`, and any fault that tracing finds in users' code."""
    if isinstance(env, Switching):
        for task in tasks_of(env):
            check_pairing(task, agent, metrics)
    if not has_users_code((env, agent)):
        _check_suits(env, agent)
    elif jax.config.jax_disable_jit:  # a component that is being debugged may branch on its values
        signatures.check_untraced(env, agent)
        _check_suits(env, agent)
    else:
        with _as_it_stands(env, agent) as edition:
            if has_users_code(env) and any(metric.solve for metric in metrics):
                _model(edition, structure_of(env))
            if signatures.has_events(env) or has_users_code(agent):  # events need an agent's step
                _agent(edition, structure_of(env), structure_of(agent))


def traced_shapes(env: Environment, agent: Agent) -> Shapes:
    """Trace each method, of built-in components too."""
    with _as_it_stands(env, agent) as edition:
        return _agent(edition, structure_of(env), structure_of(agent))


@contextlib.contextmanager
def _as_it_stands(env: Environment, agent: Agent) -> Iterator[int]:
    """Check `env` and the pairing in a new edition, since what they read may have been edited."""
    signatures.check_untraced(env, agent)
    with in_edition(edition := _edition()):
        _environment_as_of(edition, env)
        if agent.predicts and has_users_code(env):
            _model(edition, structure_of(env))
        with explaining(agent, "check"):
            _check_suits(env, agent)
        yield edition


def _edition() -> int:
    return new_edition() if (shared := _shared_edition.get()) is None else shared


def _check_suits(env: Environment, agent: Agent) -> None:
    with blaming(agent, "action_spaces"):
        kinds = agent.action_spaces
        is_valid = isinstance(kinds, tuple) and kinds and {*kinds} <= {Discrete, Box}
        expect(is_valid, "must be a tuple of rl.Discrete, rl.Box or both")
    needs, has = f"{type(agent).__name__} needs", f"{type(env).__name__} has"
    if action_box(env):
        remedy = "use GaussianActorCritic, GaussianReinforce or an agent with Box in action_spaces"
        expect(Box in kinds, f"{needs} discrete actions, and {has} continuous ones; {remedy}")
    else:
        expect(Discrete in kinds, f"{needs} continuous actions, and {has} discrete ones")
    agent.check(env)


def _environment_as_of(edition: int, env: Environment) -> tuple[Any, Any, Any]:
    return _environment(edition if has_users_code(env) else None, structure_of(env))


@functools.lru_cache(256)
def _environment(edition: int | None, structure: Any) -> tuple[Any, Any, Any]:
    return signatures.check_environment(jax.tree.unflatten(*structure))


@functools.lru_cache(256)
def _model(edition: int, env_structure: Any) -> None:
    signatures.check_model(jax.tree.unflatten(*env_structure))


@functools.lru_cache(256)
def _agent(edition: int, env_structure: Any, structure: Any) -> Shapes:
    env, agent = jax.tree.unflatten(*env_structure), jax.tree.unflatten(*structure)
    ready, observation, env_state = _environment_as_of(edition, env)
    ready = signatures.check_arrangement(agent, ready)
    for name in ("features", "critic_features"):
        if isinstance(features := getattr(agent, name, None), Features):
            signatures.check_features(features, ready, observation)
    state, step = signatures.check_agent(agent, ready, observation)
    signatures.check_events(env, ready, step)
    return Shapes(ready, env_state, state, step)
