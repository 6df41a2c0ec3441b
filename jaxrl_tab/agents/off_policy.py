"""What control agents with separate behaviour and target policies share."""

from jax import Array

from jaxrl_tab.agents.linear import LinearControl, LinearState
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, Transition
from jaxrl_tab.policies import Policy, as_policy
from jaxrl_tab.weights import Reading


class OffPolicyControl(LinearControl, base=True):
    """Learns the action values of `policy`, which also acts unless there is a `behavior`."""

    behavior: Policy | None = fields.part(
        None, Policy, coerce=as_policy, doc="The policy that acts, if not `policy`.", kw_only=True
    )

    @property
    def acting(self) -> Policy:
        return self.behavior or self.policy

    @property
    def counts_visits(self) -> bool:
        return super().counts_visits or self.policy.counts_visits

    def check(self, env: Environment) -> None:
        super().check(env)
        self.acting.check(env)

    def target_probabilities(
        self, env: Environment, state: LinearState, step: Transition, there: Reading
    ) -> Array:
        """What `policy` would do after this step."""
        situation = self.situation(env, state, step.next_observation, there, step.next_clock)
        return self.policy.probabilities(situation)
