"""Off-policy temporal-difference control."""

from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.core.protocols import Environment, Transition


class QLearning(LinearControl):
    """Q-learning: w ← w + α[R + γ max Q(S′, ·) − Q(S, A)]x.

    It learns the values of the greedy policy while `policy` explores, and is the usual first choice
    for control on a table. With features it is semi-gradient, and may diverge.

    References:
        Watkins (1989), *Learning from Delayed Rewards*. Sutton and Barto (2018), section 6.5.

    Examples:
        >>> import jaxrl_tab as rl
        >>> import jax
        >>> env, agent = rl.envs.CliffWalking(), rl.agents.QLearning(alpha=0.5)
        >>> state = rl.run(env, agent, jax.random.key(0), episodes=500).agent_state
        >>> round(agent.values(env, state, 36).max().item())  # the start is 13 steps from the goal
        -13
    """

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
