"""Learning a softmax policy over linear preferences."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels, schedules
from jaxrl_tab.agents.declarations import fixed
from jaxrl_tab.agents.linear import LinearAgent
from jaxrl_tab.agents.optimizer import optimized
from jaxrl_tab.agents.traces import trace_decay
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, Transition
from jaxrl_tab.features import Active
from jaxrl_tab.policies import Softmax
from jaxrl_tab.schedules import PerFeature, Progress, Schedule
from jaxrl_tab.weights import HeldWeights, Weights, with_traces


class PolicyGradientState(NamedTuple):
    """What `ActorCritic` or `Reinforce` has learned.

    Attributes:
        weights: The actor: the weights θ of the preferences, and their trace.
        visits: As in `LinearState`.
        drawn: As in `LinearState`.
        critic: The weights w of the state values, and their trace.
        importance: γᵗ at step t of the episode, a scalar.
    """

    weights: Any
    visits: Weights | None
    drawn: Any
    critic: Any
    importance: Array


def softmax_score(preferences: Array, action: Array, legal: Array | None) -> Array:
    """∇ ln π(`action`) by each preference: 1 − π for that action, and −π for the others."""
    chosen = jax.nn.one_hot(action, len(preferences), dtype=float)
    return chosen - kernels.softmax(preferences, legal=legal)


def _critic_alpha() -> Any:
    return schedules.scheduled(PerFeature(0.1), 0, doc="Step size of the state values.")


def _discounted() -> Any:
    doc = "Whether step t of an episode counts γᵗ. Never so where there is no time limit."
    return fields.flag(True, doc=doc)


class PolicyGradient(LinearAgent, base=True):
    """A softmax actor and a critic. The weights are the actor's, and `alpha` is their step size."""

    has_trace: ClassVar[bool] = True

    policy: Softmax = fixed(Softmax())

    if TYPE_CHECKING:  # each subclass declares these, after any field of its own
        critic_alpha: float | Schedule
        discounted: bool

    def validate(self) -> None:
        for name in ("alpha", "critic_alpha"):
            if schedules.counts_visits(getattr(self, name)):
                raise self.error(name, "cannot count visits, as every action is updated at once")

    def init(self, env: Environment, key: Array) -> PolicyGradientState:
        actor, visits, drawn = super().init(env, key)
        example = self.example_features(env, drawn)
        values = jnp.full((self.features.size(env), 1), self.initial_value / example.width, float)
        critic = self.hold(values, example)
        critic = optimized(self.optimizer, critic, self.critic_alpha, example.width)
        return PolicyGradientState(actor, visits, drawn, critic, importance=jnp.ones(()))

    def actor_critic_step(
        self, env: Environment, state: PolicyGradientState, step: Transition, lam: float
    ) -> PolicyGradientState:
        """Move both by the TD error along their traces, which decay by γλ."""
        state, alpha = self.visit(state, step)
        progress = Progress(step.clock, None, step.memo.active.width)
        critic, beta = self.at_rate(state.critic, schedules.current(self.critic_alpha, progress))
        here = critic.read(step.memo.active)
        there = critic.read(self.encode(env, state, step.next_observation))
        error = kernels.td_error(here.value(), step.reward, step.discount, there.value())

        # z_w ← γλz_w + x;  z_θ ← γλz_θ + γᵗ∇ ln π;  w ← w + βδz_w;  θ ← θ + αδz_θ
        score = softmax_score(step.memo.values, step.action, env.legal_actions(step.observation))
        decay, importance = trace_decay(step, lam), state.importance
        actor = state.weights.spread(step.memo, importance * score, alpha * error, decay)
        critic = critic.spread(here, jnp.ones(1), beta * error, decay)

        if self.discounted and env.max_episode_steps is not None:
            importance = jnp.where(step.last, 1, importance * step.discount)
        return state._replace(weights=actor, critic=critic, importance=importance)

    def values(self, env: Environment, state: PolicyGradientState, observation: Array) -> Array:
        """The preferences, shifted so that the largest equals the critic's value."""
        reading = self.read(env, state, observation)
        best = kernels.best_value(reading.values, env.legal_actions(observation))
        return reading.values - best + state.critic.read(reading.active).value()


class ActorCritic(PolicyGradient):
    """Actor-critic with traces: a softmax policy climbs the TD error of learned state values.

    Use it to learn a policy directly and online, as where the best one is stochastic. Its weights
    are the actor's preferences, and `alpha` is their step size. Its `values` are those preferences,
    shifted so that the largest equals the critic's value.

    References:
        Sutton and Barto (2018), section 13.5.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.ActorCritic(alpha=0.1, critic_alpha=0.2, lam=0.8)
        >>> with_adam = agent.replace(alpha=0.01, critic_alpha=0.01, optimizer="adam")
    """

    lam: float = fields.number(0.0, 0, 1, doc="Trace decay of both actor and critic, λ.")
    critic_alpha: float | Schedule = _critic_alpha()
    discounted: bool = _discounted()

    def learn(
        self, env: Environment, state: PolicyGradientState, key: Array, step: Transition
    ) -> PolicyGradientState:
        return self.actor_critic_step(env, state, step, self.lam)


class Reinforce(PolicyGradient):
    """REINFORCE with a baseline: when an episode ends, θ ← θ + α Σ γᵗ(G − V(S))∇ ln π(A | S).

    This is an unbiased but noisy policy gradient, for tasks with a time limit. `critic_alpha=0`
    leaves out the baseline. Its weights and `values` are as in `ActorCritic`.

    References:
        Williams (1992), *Simple Statistical Gradient-Following Algorithms for Connectionist
        Reinforcement Learning*. Sutton and Barto (2018), sections 13.3 and 13.4.
    """

    critic_alpha: float | Schedule = _critic_alpha()
    discounted: bool = _discounted()

    def check(self, env: Environment) -> None:
        super().check(env)
        if env.max_episode_steps is None:
            cause = "must be set, as Reinforce learns between episodes"
            raise env.error("max_episode_steps", cause)

    def hold(self, table: Array, example: Active) -> HeldWeights:
        return HeldWeights.start(with_traces(table, example))

    def learn(
        self, env: Environment, state: PolicyGradientState, key: Array, step: Transition
    ) -> PolicyGradientState:
        # While the weights are held still, G − V(S) is the discounted sum of the TD errors that
        # follow. So traces at λ = 1 gather the episode's whole update, and no step is stored.
        state = self.actor_critic_step(env, state, step, lam=1.0)
        actor, critic = state.weights.released(step.last), state.critic.released(step.last)
        return state._replace(weights=actor, critic=critic)
