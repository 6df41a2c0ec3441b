"""Temporal-difference control with an expected target."""

from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.linear import LinearState
from jaxrl_tab.agents.off_policy import OffPolicyControl
from jaxrl_tab.core.protocols import Environment, Transition


class ExpectedSarsa(OffPolicyControl):
    """Expected SARSA: w ← w + α[R + γ Σ π(a | S′)Q(S′, a) − Q(S, A)]x, where π is `policy`.

    Averaging over the next action removes the variance that it gives `Sarsa`, which allows larger
    step sizes. With a `behavior` it learns off-policy, and a greedy `policy` makes it Q-learning.

    References:
        Sutton and Barto (2018), section 6.6.

    Examples:
        >>> import jaxrl_tab as rl
        >>> target, behavior = rl.policies.Softmax(0.1), rl.policies.Uniform()
        >>> agent = rl.agents.ExpectedSarsa(alpha=0.5, policy=target, behavior=behavior)
    """

    def learn(
        self, env: Environment, state: LinearState, key: Array, step: Transition
    ) -> LinearState:
        state, alpha = self.visit(state, step)
        here, there = step.memo, self.read(env, state, step.next_observation)
        target = self.target_probabilities(env, state, step, there)
        value = here.value(step.action)
        error = kernels.expected_sarsa_error(
            value, step.reward, step.discount, there.values, target
        )
        return state._replace(weights=state.weights.add(here.active, step.action, alpha * error))
