"""Off-policy temporal-difference control."""

from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.agents.optimizer import Optimizable
from jaxrl_tab.core.protocols import Environment, Transition


class QLearning(LinearControl, Optimizable):
    """Q-learning (Watkins, 1989; Sutton and Barto, 2018, section 6.5), semi-gradient."""

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        state, alpha = self.visit(state, step)
        here, there = step.memo, self.read(env, state, step.next_observation)
        legal = env.legal_actions(step.next_observation)
        value = here.value(step.action)
        error = kernels.q_learning_error(value, step.reward, step.discount, there.values, legal)
        weights = state.weights.add(here.active, step.action, alpha * error)
        return state._replace(weights=weights)
