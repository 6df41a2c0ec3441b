"""Control without maximization bias."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.core.batching import select
from jaxrl_tab.core.protocols import Environment, Transition
from jaxrl_tab.features import Active
from jaxrl_tab.weights.double import TwoEstimates


class DoubleQLearning(LinearControl):
    """Double Q-learning: Q₁(S, A) moves toward R + γQ₂(S′, argmax Q₁(S′, ·)), or the reverse.

    A coin decides which of the two learns. Use it where noisy rewards make Q-learning's maximum too
    high. It acts on the mean of the two, and reports that as its weights.

    References:
        van Hasselt (2010), *Double Q-learning*. Sutton and Barto (2018), section 6.7.
    """

    def hold(self, table: Array, example: Active) -> TwoEstimates:
        return TwoEstimates.start(table)

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        state, alpha = self.visit(state, step)
        here = state.weights.each(step.memo.active)
        there = state.weights.each(self.encode(env, state, step.next_observation))
        second_learns = jax.random.bits(key, dtype=jnp.uint32) % 2 == 1
        value = jnp.where(second_learns, here[1], here[0])[step.action]
        own, other = select(second_learns, there[::-1], there)
        best = kernels.greedy(own, env.legal_actions(step.next_observation))
        error = kernels.expected_sarsa_error(value, step.reward, step.discount, other, best)
        weights = state.weights.add(step.memo.active, second_learns, step.action, alpha * error)
        return state._replace(weights=weights)
