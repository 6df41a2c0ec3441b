"""Checking users' components before a study or a run takes them. Built-in ones cost nothing."""

import functools
from typing import Any, NamedTuple

import jax

from jaxrl_tab.core.authorship import has_users_code
from jaxrl_tab.core.component import structure_of
from jaxrl_tab.core.protocols import Agent, Environment, Transition
from jaxrl_tab.features import Features
from jaxrl_tab.loop import signatures
from jaxrl_tab.loop.blame import explaining


class Shapes(NamedTuple):
    """What the loop passes between an environment and an agent. `env` is as the agent meets it."""

    env: Environment
    env_state: Any
    agent_state: Any
    step: Transition


def check_pairing(env: Environment, agent: Agent) -> None:
    """Refuse an agent that does not suit `env`, and any fault that tracing finds in users' code."""
    # Without `jit`, a component that is being debugged may branch on its values.
    if jax.config.jax_disable_jit or not has_users_code((env, agent)):
        agent.check(env)
    else:
        traced_shapes(env, agent)


def traced_shapes(env: Environment, agent: Agent, afresh: bool = False) -> Shapes:
    """Trace each method, unless that has been done for components of this structure."""
    if afresh:
        _environment.cache_clear()
        _agent.cache_clear()
    signatures.check_fields(env)
    signatures.check_fields(agent)
    env_structure = structure_of(env)
    _environment(env_structure)
    with explaining(agent, "check"):
        agent.check(env)
    return _agent(env_structure, structure_of(agent))


@functools.lru_cache(256)
def _environment(structure: Any) -> tuple[Any, Any, Any]:
    return signatures.check_environment(jax.tree.unflatten(*structure))


@functools.lru_cache(256)
def _agent(env_structure: Any, structure: Any) -> Shapes:
    env, agent = jax.tree.unflatten(*env_structure), jax.tree.unflatten(*structure)
    ready, observation, env_state = _environment(env_structure)
    if agent.predicts:
        signatures.check_model(env)
    ready = signatures.check_arrangement(agent, ready)
    if isinstance(features := getattr(agent, "features", None), Features):
        signatures.check_features(features, ready, observation)
    state, step = signatures.check_agent(agent, ready, observation)
    signatures.check_events(env, ready, step)
    return Shapes(ready, env_state, state, step)
