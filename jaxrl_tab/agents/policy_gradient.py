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


def critic_step_size(default: Any) -> Any:
    """Declare `critic_alpha`."""
    return schedules.scheduled(default, 0, doc="Step size of the state values.")


def discounted_flag() -> Any:
    """Declare `discounted`."""
    doc = "Whether step t of an episode counts γᵗ. Never so where there is no time limit."
    return fields.flag(True, doc=doc)


def check_step_sizes(agent: Any) -> None:
    """Refuse step sizes that a policy gradient could not follow."""
    for name in ("alpha", "critic_alpha"):
        if schedules.counts_visits(getattr(agent, name)):
            raise agent.error(name, "cannot count visits, as every action is updated at once")


def check_time_limit(agent: Any, env: Environment) -> None:
    """Refuse a task whose episodes may never end."""
    if env.max_episode_steps is None:
        cause = f"must be set, as {type(agent).__name__} learns between episodes"
        raise env.error("max_episode_steps", cause)


def first_critic(agent: Any, size: int, example: Active) -> Any:
    """The weights of the state values, for `size` features like `example`."""
    critic = agent.hold(jnp.full((size, 1), agent.initial_value / example.width, float), example)
    return optimized(agent.optimizer, critic, agent.critic_alpha, example.width)


def actor_critic_update(
    agent: Any,
    env: Environment,
    state: Any,
    step: Transition,
    lam: float,
    score: Array,
    critic_features: tuple[Active, Active],
) -> Any:
    """Move both by the TD error along their traces, which decay by γλ.

    `score` is ∇ ln π by each of the actor's outputs. `critic_features` are those of the observation
    and of the next one.
    """
    state, alpha = agent.visit(state, step)
    progress = Progress(step.clock, None, critic_features[0].width)
    critic, beta = agent.at_rate(state.critic, schedules.current(agent.critic_alpha, progress))
    here, there = map(critic.read, critic_features)
    error = kernels.td_error(here.value(), step.reward, step.discount, there.value())

    # z_w ← γλz_w + x;  z_θ ← γλz_θ + γᵗ∇ ln π;  w ← w + βδz_w;  θ ← θ + αδz_θ
    decay, importance = trace_decay(step, lam), state.importance
    actor = state.weights.spread(step.memo, importance * score, alpha * error, decay)
    critic = critic.spread(here, jnp.ones(1), beta * error, decay)

    if agent.discounted and env.max_episode_steps is not None:
        importance = jnp.where(step.last, 1, importance * step.discount)
    return state._replace(weights=actor, critic=critic, importance=importance)


class PolicyGradient(LinearAgent, base=True):
    """A softmax actor and a critic. The weights are the actor's, and `alpha` is their step size."""

    has_trace: ClassVar[bool] = True

    policy: Softmax = fixed(Softmax())

    if TYPE_CHECKING:  # each subclass declares these, after any field of its own
        critic_alpha: float | Schedule
        discounted: bool

    def validate(self) -> None:
        check_step_sizes(self)

    def init(self, env: Environment, key: Array) -> PolicyGradientState:
        actor, visits, drawn = super().init(env, key)
        critic = first_critic(self, self.features.size(env), self.example_features(env, drawn))
        return PolicyGradientState(actor, visits, drawn, critic, importance=jnp.ones(()))

    def actor_critic_step(
        self, env: Environment, state: PolicyGradientState, step: Transition, lam: float
    ) -> PolicyGradientState:
        """One update, by the softmax's score. The critic has the actor's features."""
        score = softmax_score(step.memo.values, step.action, env.legal_actions(step.observation))
        seen = step.memo.active, self.encode(env, state, step.next_observation)
        return actor_critic_update(self, env, state, step, lam, score, seen)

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
    critic_alpha: float | Schedule = critic_step_size(PerFeature(0.1))
    discounted: bool = discounted_flag()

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

    critic_alpha: float | Schedule = critic_step_size(PerFeature(0.1))
    discounted: bool = discounted_flag()

    def check(self, env: Environment) -> None:
        super().check(env)
        check_time_limit(self, env)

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
