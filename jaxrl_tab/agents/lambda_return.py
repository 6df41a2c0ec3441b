"""The forward view: the offline λ-return algorithm."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.agents.episodes import check_episodes_end
from jaxrl_tab.agents.linear import LinearControl, LinearPrediction, LinearState
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Decision, Environment, Transition
from jaxrl_tab.features import Active
from jaxrl_tab.weights import EpisodicWeights


def _lambda() -> Any:
    return fields.number(0.9, 0, 1, doc="Weight of the longer returns, λ.")


def _summed() -> Any:
    doc = "Take every error against the weights that the episode began with, as an optimizer does."
    return fields.flag(doc=doc)


def _toward_lambda_return(
    agent: LambdaReturn | LambdaReturnSarsa,
    env: Environment,
    state: LinearState,
    key: Array,
    step: Transition,
) -> tuple[LinearState, Decision]:
    # w ← w + α(G − wᵀx)x, once the episode has ended
    state, alpha = agent.visit(state, step)
    weights = state.weights.toward_return(step.memo, agent.column(step), alpha)
    state = state._replace(weights=weights)
    following = agent.act(env, state, key, step.next_observation, step.next_clock)
    there = following.memo

    # G = R + γ(1 − λ)V′ + γλG′, and nothing follows a cut-off but V′
    lam = jnp.where(step.last, 0, agent.lam)
    next_value = there.value(0 if agent.predicts else following.action)
    reward = step.reward + step.discount * (1 - lam) * next_value
    weights, there = weights.extend_returns(reward, step.discount * lam, step.last, there)
    return state._replace(weights=weights), following._replace(memo=there)


class LambdaReturn(LinearPrediction):
    """The offline λ-return algorithm: when an episode ends, w ← w + α[Gλ − V(S)]x for each visit.

    This is the forward view that `TDLambda` approximates, so use it as a reference. It is
    on-policy. A cut-off bootstraps, and an unfinished episode teaches nothing.

    References:
        Sutton and Barto (2018), section 12.1.
    """

    lam: float = _lambda()
    summed: bool = _summed()

    def validate(self) -> None:
        super().validate()
        if self.behavior is not None:
            cause = "is not supported; TDLambda and MonteCarlo learn off-policy"
            raise self.error("behavior", cause)

    def check(self, env: Environment) -> None:
        super().check(env)
        check_episodes_end(self, env)

    def hold(self, table: Array, example: Active) -> EpisodicWeights:
        return EpisodicWeights.start(table, summed=self.summed)

    learn_and_act = _toward_lambda_return


class LambdaReturnSarsa(LinearControl):
    """Forward-view SARSA(λ): the rule of `LambdaReturn` on action values.

    Use it as a reference for `SarsaLambda`. Its values stand still during an episode, so a greedy
    policy needs a time limit to get out of a loop.

    References:
        Sutton and Barto (2018), sections 12.1 and 12.7.
    """

    lam: float = _lambda()
    summed: bool = _summed()

    def check(self, env: Environment) -> None:
        super().check(env)
        check_episodes_end(self, env)

    def hold(self, table: Array, example: Active) -> EpisodicWeights:
        return EpisodicWeights.start(table, summed=self.summed)

    learn_and_act = _toward_lambda_return
