"""Learning a Gaussian policy over continuous actions."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.agents.declarations import fixed, step_size
from jaxrl_tab.agents.linear import LinearAgent
from jaxrl_tab.agents.optimizer import optimized
from jaxrl_tab.agents.policy_gradient import (
    actor_critic_update,
    check_step_sizes,
    check_time_limit,
    critic_step_size,
    discounted_flag,
    first_critic,
)
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.per_seed import one_table
from jaxrl_tab.core.protocols import Clock, Decision, Environment, Transition, action_box
from jaxrl_tab.core.spaces import Box
from jaxrl_tab.features import Active, Features, Identity, Monomials
from jaxrl_tab.policies import Policy, gaussian_decision
from jaxrl_tab.schedules import PerFeature, Schedule
from jaxrl_tab.weights import HeldWeights, Reading, with_traces


class GaussianPolicyState(NamedTuple):
    """What `GaussianActorCritic` or `GaussianReinforce` has learned.

    Attributes:
        weights: The actor and its trace: a column of θ_μ for each dimension of an action, and then
            a column of θ_σ for each.
        visits: Always `None`.
        drawn: As in `LinearState`.
        critic: The weights w of the state values, and their trace.
        importance: γᵗ at step t of the episode, a scalar.
        critic_drawn: What `critic_features` drew for this run, if anything.
    """

    weights: Any
    visits: None
    drawn: Any
    critic: Any
    importance: Array
    critic_drawn: Any


def gaussian_score(mean: Array, std: Array, action: Array) -> tuple[Array, Array]:
    """∇ ln π(`action`) by μ and by ln σ: (a − μ) / σ², and (a − μ)² / σ² − 1."""
    deviation = (action - mean) / std
    return deviation / std, deviation**2 - 1


class GaussianPolicyGradient(LinearAgent, base=True):
    """A Gaussian actor, with μ = θ_μᵀx and σ = `initial_std` · exp(θ_σᵀx), and a critic."""

    has_trace: ClassVar[bool] = True
    action_spaces: ClassVar[tuple[type, ...]] = (Box,)

    alpha: float | Schedule = step_size(PerFeature(0.0001))
    features: Features = fields.part(
        Identity(constant=True), Features, doc="What μ and ln σ are linear in."
    )
    policy: Policy = fixed(None)
    critic_alpha: float | Schedule = critic_step_size(PerFeature(0.001))
    critic_features: Features | None = fields.part(
        None, Features, doc="What the state values are linear in; None to follow `features`."
    )
    initial_std: float = fields.number(0.5, above=0, doc="σ while its weights are 0.")
    std_rate: float = fields.number(1.0, 0, doc="Multiplies the gradient for σ; 0 holds σ still.")
    discounted: bool = discounted_flag()

    def validate(self) -> None:
        check_step_sizes(self)

    def check(self, env: Environment) -> None:
        shape, given = self._shape(env), one_table(self.initial_weights)
        if given is not None and given.shape != shape:
            cause = f"must have shape {shape}, with columns for μ and then for ln σ"
            raise self.error("initial_weights", f"{cause}; got {given.shape}")
        if self.critic_features is not None:
            with naming(f"{type(self).__name__}.critic_features"):
                self.critic_features.size(env)

    def init(self, env: Environment, key: Array) -> GaussianPolicyState:
        actor_key, critic_key = jax.random.split(key)
        drawn, given = self.features.draw(env, actor_key), one_table(self.initial_weights)
        example = self.example_features(env, drawn)
        table = jnp.zeros(self._shape(env)) if given is None else jnp.asarray(given, float)
        actor = optimized(self.optimizer, self.hold(table, example), self.alpha, example.width)

        features, critic_drawn = self._critic_features_apart(env) or self.features, None
        if self._critic_features_apart(env) is not None:
            critic_drawn = features.draw(env, critic_key)
            example = self.unchecked(features=features).example_features(env, critic_drawn)
        critic = first_critic(self, features.size(env), example)
        return GaussianPolicyState(actor, None, drawn, critic, jnp.ones(()), critic_drawn)

    def mean_and_std(self, reading: Reading) -> tuple[Array, Array]:
        """The policy at an observation.

        Args:
            reading: What `read` gives there.

        Returns:
            μ and σ, each `[dimension]`.
        """
        mean, log_scale = jnp.split(reading.values, 2)
        return mean, self.initial_std * jnp.exp(log_scale)

    def act(
        self, env: Environment, state: Any, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        reading = self.read(env, state, observation)
        return gaussian_decision(key, *self.mean_and_std(reading))._replace(memo=reading)

    def actor_critic_step(
        self, env: Environment, state: GaussianPolicyState, step: Transition, lam: float
    ) -> GaussianPolicyState:
        """One update, by the score of the action as it was drawn, before any clipping."""
        for_mean, for_std = gaussian_score(*self.mean_and_std(step.memo), step.action)
        score = jnp.concatenate([for_mean, self.std_rate * for_std])
        here = step.memo.active
        if self._critic_features_apart(env) is not None:
            here = self._critic_encode(env, state, step.observation)
        there = self._critic_encode(env, state, step.next_observation)
        return actor_critic_update(self, env, state, step, lam, score, (here, there))

    def greedy_action(self, env: Environment, state: Any, key: Array, observation: Array) -> Array:
        """The mean, μ."""
        return self.mean_and_std(self.read(env, state, observation))[0]

    def values(self, env: Environment, state: GaussianPolicyState, observation: Array) -> Array:
        """The critic's value, a scalar."""
        return state.critic.read(self._critic_encode(env, state, observation)).value()

    def _critic_features_apart(self, env: Environment) -> Features | None:
        """The critic's features, unless they are the actor's."""
        is_linear = isinstance(self.features, Identity) and isinstance(env.observation_space, Box)
        return self.critic_features or (Monomials(2) if is_linear else None)

    def _critic_encode(
        self, env: Environment, state: GaussianPolicyState, observation: Array
    ) -> Active:
        if (features := self._critic_features_apart(env)) is None:
            return self.encode(env, state, observation)
        return features.encode(env, observation, state.critic_drawn)

    def _shape(self, env: Environment) -> tuple[int, int]:
        if (box := action_box(env)) is None:
            raise env.error("action_space", f"must be a Box for {type(self).__name__}")
        return self.features.size(env), 2 * len(box.low)


class GaussianActorCritic(GaussianPolicyGradient):
    """Actor-critic with traces for continuous actions: a Gaussian policy climbs the TD error.

    Each dimension of the action is normal, with μ = θ_μᵀx and σ = `initial_std` · exp(θ_σᵀx). Its
    weights are the actor's, with the columns of θ_μ before those of θ_σ, and `alpha` is their step
    size. Its `values` are the critic's, and its greedy action is μ. The critic has the same
    features by default, or `Monomials(2)` if the policy is linear in a vector observation.

    References:
        Sutton and Barto (2018), sections 13.5 and 13.7.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.GaussianActorCritic(lam=0.5)
        >>> study = rl.Study(rl.envs.LQR(), agent, steps=1000, metrics=["regret"])
    """

    lam: float = fields.number(0.0, 0, 1, doc="Trace decay of both actor and critic, λ.")

    def learn(
        self, env: Environment, state: GaussianPolicyState, key: Array, step: Transition
    ) -> GaussianPolicyState:
        return self.actor_critic_step(env, state, step, self.lam)


class GaussianReinforce(GaussianPolicyGradient):
    """REINFORCE with a baseline for continuous actions: θ ← θ + α Σ γᵗ(G − V(S))∇ ln π(A | S).

    It learns when an episode ends, so it needs a time limit. `critic_alpha=0` leaves out the
    baseline. Its policy, weights and `values` are as in `GaussianActorCritic`.

    References:
        Sutton and Barto (2018), sections 13.3, 13.4 and 13.7.
    """

    def check(self, env: Environment) -> None:
        super().check(env)
        check_time_limit(self, env)

    def hold(self, table: Array, example: Active) -> HeldWeights:
        return HeldWeights.start(with_traces(table, example))

    def learn(
        self, env: Environment, state: GaussianPolicyState, key: Array, step: Transition
    ) -> GaussianPolicyState:
        # As in `Reinforce`, traces at λ = 1 on weights that are held still gather the whole update.
        state = self.actor_critic_step(env, state, step, lam=1.0)
        actor, critic = state.weights.released(step.last), state.critic.released(step.last)
        return state._replace(weights=actor, critic=critic)
