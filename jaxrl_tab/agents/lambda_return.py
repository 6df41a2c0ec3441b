"""The forward view: the offline λ-return algorithm (Sutton and Barto, 2018, section 12.1)."""

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.agents.episodic import EpisodicAgent
from jaxrl_tab.agents.linear import LinearControl, LinearPrediction, LinearState
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Decision, Environment, Transition
from jaxrl_tab.weights.episodic import Sequel


class _LambdaReturn(EpisodicAgent, base=True):
    lam: float = fields.number(0.9, 0, 1, doc="Weight of the longer returns, λ.")
    summed: bool = fields.flag(
        doc="Take every error against the weights that the episode began with."
    )

    def learn_and_act(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> tuple[LinearState, Decision]:
        state, alpha = self.visit(state, step)
        weights = state.weights.visit(step.memo, self.column(step), 1.0, 1.0, alpha, self.summed)
        state = state._replace(weights=weights)
        following = self.act(env, state, key, step.next_observation, step.next_clock)

        # G = r + γ((1 − λ)V′ + λG′), and nothing follows a cut-off but V′.
        lam = jnp.where(step.last, 0, self.lam)
        reward = step.reward + step.discount * (1 - lam) * following.memo.value(following.action)
        return self.extend(
            state, Sequel.of_step(reward, step.discount * lam, step.last, None), following
        )


class LambdaReturn(LinearPrediction, _LambdaReturn):
    """When an episode ends, moves each state that it visited toward its λ-return. On-policy."""

    def validate(self) -> None:
        super().validate()
        if self.behavior is not None:
            raise self.error(
                "behavior", "is not supported; TDLambda and MonteCarlo learn off-policy"
            )


class LambdaReturnSarsa(LinearControl, _LambdaReturn):
    """Forward-view SARSA(λ): the offline λ-return algorithm on action values."""
