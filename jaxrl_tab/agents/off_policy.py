"""What control agents with separate behaviour and target policies share."""

from typing import Any

from jax import Array

from jaxrl_tab.agents.declarations import behavior_policy
from jaxrl_tab.agents.linear import LinearAgent
from jaxrl_tab.core.protocols import Environment, Transition
from jaxrl_tab.policies import Policy
from jaxrl_tab.weights import Reading


class OffPolicyControl(LinearAgent, base=True):
    """The base of a control agent that may learn about one policy while it follows another.

    Use it in place of `LinearControl` if the target needs the chances of the next actions. It
    learns the action values of `policy`, which also acts unless there is a `behavior`.
    """

    behavior: Policy | None = behavior_policy(Policy)

    @property
    def acting(self) -> Policy:
        return self.behavior or self.policy

    @property
    def counts_visits(self) -> bool:
        policies = self.policy, self.behavior or self.policy
        return super().counts_visits or any(policy.counts_visits for policy in policies)

    def check(self, env: Environment) -> None:
        super().check(env)
        if self.behavior is not None:
            self.behavior.check(env)

    def target_probabilities(
        self, env: Environment, state: Any, step: Transition, there: Reading
    ) -> Array:
        """What `policy` would do after a step.

        Args:
            env: The task.
            state: The agent's state.
            step: The transition.
            there: The reading of its next observation.

        Returns:
            The chance of each next action, `[action]`.
        """
        situation = self.situation(env, state, step.next_observation, there, step.next_clock)
        return self.policy.probabilities(situation)
