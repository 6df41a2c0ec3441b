"""What agents that update at an episode's end share."""

import jax
from jax import Array

from jaxrl_tab.agents.linear import LinearAgent, LinearState
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.protocols import Decision, Environment, model_or_none
from jaxrl_tab.features import Active
from jaxrl_tab.weights.episodic import EpisodicWeights, Sequel, Stepped


class EpisodicAgent(LinearAgent, base=True):
    """A linear agent whose estimates stand still during an episode. A cut-off bootstraps."""

    def check(self, env: Environment) -> None:
        super().check(env)
        if env.max_episode_steps is None and not is_traced(env):
            with jax.core.eval_context():
                if not _may_terminate(env):
                    cause = (
                        f"must be set, as {type(self).__name__} learns only when an episode ends"
                    )
                    raise env.error("max_episode_steps", cause)

    def hold(self, table: Array, example: Active) -> EpisodicWeights:
        return EpisodicWeights.start(table, Stepped, off_policy=False)

    def extend(
        self, state: LinearState, sequel: Sequel, following: Decision
    ) -> tuple[LinearState, Decision]:
        """Add this step to the returns of the episode's visits so far."""
        weights, reading = state.weights.extend(sequel, following.memo)
        return state._replace(weights=weights), following._replace(memo=reading)


@jax.jit
def _may_terminate(env: Environment) -> Array | bool:
    model = model_or_none(env.draw(jax.random.key(0)))
    return model is None or (model.terminated & (model.probability > 0)).any()
