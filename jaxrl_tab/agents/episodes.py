"""The check that an agent which learns when an episode ends will ever learn."""

import jax
from jax import Array

from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.protocols import Agent, Environment, model_or_none


def check_episodes_end(agent: Agent, env: Environment) -> None:
    """Refuse a task that has no time limit and is known never to terminate."""
    if env.max_episode_steps is None and not is_traced(env):
        with jax.core.eval_context():
            if not _may_terminate(env):
                cause = f"must be set, as {type(agent).__name__} learns only when an episode ends"
                raise env.error("max_episode_steps", cause)


@jax.jit
def _may_terminate(env: Environment) -> Array | bool:
    model = model_or_none(env.draw(jax.random.key(0)))
    return model is None or (model.terminated & (model.probability > 0)).any()
