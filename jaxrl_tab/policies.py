"""How an agent turns what it knows into action probabilities."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl_tab import kernels, schedules
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component, children, is_traced
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Clock, Decision, Environment, model_or_none, state_count
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.schedules import Progress, Schedule

__all__ = [
    "UCB",
    "EpsilonGreedy",
    "ExplorationFunction",
    "FixedPolicy",
    "Greedy",
    "Policy",
    "Rule",
    "Situation",
    "Softmax",
    "Table",
    "Uniform",
]


class Situation(NamedTuple):
    """What a policy chooses from. `visits` is by action, and `None` unless the policy counts."""

    observation: Array
    values: Array
    legal: Array | None
    clock: Clock
    visits: Array | None = None

    @property
    def progress(self) -> Progress:
        return Progress(self.clock, None if self.visits is None else self.visits.sum(0))


class Policy(Component, base=True):
    """Action probabilities, given the agent's action values."""

    def probabilities(self, situation: Situation) -> Array:
        raise NotImplementedError

    def decide(self, key: Array, situation: Situation) -> Decision:
        """Sample an action."""
        probabilities = self.probabilities(situation)
        chance = jax.random.uniform(key, dtype=jnp.float32)
        action = kernels.sample(probabilities, chance.astype(probabilities.dtype))
        return Decision(action, jnp.asarray(probabilities)[action])

    def appraise(self, values: Array, visits: Array) -> Array:
        """What it takes actions to be worth, elementwise. Planning agents back these up."""
        return values

    def check(self, env: Environment) -> None:
        """Raise a `ConfigError` if this policy cannot act in `env`."""

    @property
    def counts_visits(self) -> bool:
        """Whether the agent must count visits for it."""
        return any(map(schedules.counts_visits, children(self).values()))


class Greedy(Policy):
    """The best legal action, with ties broken at random."""

    def probabilities(self, situation: Situation) -> Array:
        return kernels.greedy(situation.values, situation.legal)


class EpsilonGreedy(Policy):
    """Greedy, but with probability `epsilon` any legal action."""

    epsilon: float | Schedule = schedules.scheduled(0.1, 0, 1, doc="Chance of a random action.")

    def probabilities(self, situation: Situation) -> Array:
        epsilon = schedules.current(self.epsilon, situation.progress)
        return kernels.epsilon_greedy(situation.values, epsilon, situation.legal)


class Softmax(Policy):
    """Probability in proportion to exp(value / `temperature`)."""

    temperature: float | Schedule = schedules.scheduled(1.0, 0, doc="0 is greedy.")

    def probabilities(self, situation: Situation) -> Array:
        temperature = schedules.current(self.temperature, situation.progress)
        return kernels.softmax(situation.values, temperature, situation.legal)


class UCB(Policy):
    """Untried actions first, then the best value + `c` · √(ln t / visits) (Sutton and Barto, 2.7).

    t counts the visits to this state, from 1.
    """

    c: float | Schedule = schedules.scheduled(2.0, 0, doc="Weight of the uncertainty.")

    @property
    def counts_visits(self) -> bool:
        return True

    def probabilities(self, situation: Situation) -> Array:
        progress: Any = situation.progress
        scale = schedules.current(self.c, progress) * jnp.sqrt(jnp.log1p(progress.visits))
        visits: Any = situation.visits
        bonus = scale * lax.rsqrt(jnp.where(visits > 0, visits, 1))
        bounds = jnp.where(visits > 0, situation.values + bonus, jnp.inf)
        return kernels.greedy(bounds, situation.legal)


class ExplorationFunction(Policy):
    """Greedy on f(u, n): `optimistic_value` until an action has had `tries`, then its value u.

    These are R⁺ and Nₑ in Russell and Norvig's chapter on reinforcement learning.
    """

    optimistic_value: float = fields.number(2.0, doc="R⁺: the best that any action might be worth.")
    tries: int = fields.integer(5, 0, doc="Nₑ: tries before an action's estimate is believed.")

    @property
    def counts_visits(self) -> bool:
        return True

    def appraise(self, values: Array, visits: Array) -> Array:
        return jnp.where(visits < self.tries, self.optimistic_value, values)

    def probabilities(self, situation: Situation) -> Array:
        assert situation.visits is not None
        appraised = self.appraise(situation.values, situation.visits)
        return kernels.greedy(appraised, situation.legal)


class FixedPolicy(Policy, base=True):
    """A policy that depends on the observation alone, so that it has values to predict."""

    source: ClassVar[str] = "at"  # what its errors name

    def at(self, observation: Array, legal: Array) -> Array:
        """The action probabilities here."""
        raise NotImplementedError

    def probabilities(self, situation: Situation) -> Array:
        everything = jnp.ones(len(situation.values), bool)
        legal = everything if situation.legal is None else situation.legal
        return self.at(situation.observation, legal)

    def tabulate(self, env: Environment) -> Array:
        """Its `[state, action]` probabilities in a finite environment."""
        model = env.model()
        legal = jnp.ones(model.probability.shape[:2], bool) if model.legal is None else model.legal
        return jax.vmap(self.at)(jnp.arange(model.num_states, dtype=jnp.int32), legal)

    def check(self, env: Environment) -> None:
        if is_traced((self, env)):
            return
        with jax.core.eval_context():
            observations, chances, legal = jax.device_get(_survey(self, env))
        if chances.shape != legal.shape:
            cause = f"must give an action or {env.num_actions} probabilities"
            raise self.error(self.source, f"{cause}; got shape {chances.shape[1:]}")
        faults = {
            f"is not a distribution over the {env.num_actions} actions, nor one of them": (
                (chances < 0).any(1) | ~(abs(chances.sum(1) - 1) <= 1e-4)
            ),
            "takes an illegal action": ((chances > 0) & ~legal).any(1),
        }
        for cause, rows in faults.items():
            if (rows := rows & legal.any(1)).any():
                raise self.error(self.source, f"state {observations[rows.argmax()]} {cause}")

    def check_covers(self, target: FixedPolicy, env: Environment) -> None:
        """Refuse to stand in for a `target` that takes an action which this policy never does."""
        if is_traced((self, target, env)):
            return
        with jax.core.eval_context():
            observations, chances, legal = jax.device_get(_survey(self, env))
            missed = (np.asarray(_survey(target, env)[1]) > 0) & (chances == 0) & legal
        for row, action in np.argwhere(missed)[:1]:
            where = f"in state {observations[row]}"
            raise ConfigError(f"never takes action {action} {where}, but policy does")


@jax.jit
def _survey(policy: FixedPolicy, env: Environment) -> tuple[Array, Array, Array]:
    """Every state, or else a sample, with its action probabilities and legal actions."""
    env = env.draw(jax.random.key(0))
    space, model = env.observation_space, model_or_none(env)
    if isinstance(space, Discrete):
        observations = jnp.arange(space.size, dtype=jnp.int32)
    elif np.isfinite(space).all():
        observations = jnp.asarray(np.random.default_rng(0).uniform(*space, (256, len(space.low))))
    else:
        observations = env.reset(jax.random.key(0))[0][None]
    legal = jax.vmap(env.legal_actions)(observations)
    legal = jnp.ones((len(observations), env.num_actions), bool) if legal is None else legal
    chances = jax.vmap(policy.at)(observations, legal)
    return observations, chances, legal if model is None else legal & ~model.terminal[:, None]


class Uniform(FixedPolicy):
    """Every legal action alike."""

    def at(self, observation: Array, legal: Array) -> Array:
        return kernels.uniform(legal)

    def check(self, env: Environment) -> None:
        """It suits any environment."""


class Table(FixedPolicy):
    """Given `[state, action]` probabilities, or one action for each state."""

    source: ClassVar[str] = "table"

    table: Array = fields.array(doc="Probabilities by state and action, or an action by state.")

    def validate(self) -> None:
        if self.table.ndim not in (1, 2):
            raise self.error("table", f"must be [state] or [state, action]; got {self.table.shape}")

    def at(self, observation: Array, legal: Array) -> Array:
        entry = jnp.asarray(self.table)[observation]
        return (entry if entry.ndim else jnp.arange(len(legal)) == entry).astype(float)

    def check(self, env: Environment) -> None:
        shape = state_count(env, "Table.table", "; give a Rule"), env.num_actions
        if self.table.shape != shape[: self.table.ndim]:
            raise self.error(
                "table", f"must have shape {shape} or {shape[:1]}; got {self.table.shape}"
            )
        super().check(env)


class Rule(FixedPolicy):
    """A JAX function from an observation to an action, or to action probabilities."""

    source: ClassVar[str] = "function"

    function: Callable[[Array], Array] = fields.static(doc="Takes an observation.")

    def at(self, observation: Array, legal: Array) -> Array:
        answer = jnp.asarray(self.function(observation))
        if answer.ndim == 0:
            answer = jax.nn.one_hot(answer.astype(jnp.int32), len(legal))
        return answer.astype(float)


def as_policy(value: Any) -> Any:
    """The policy that a table, a function or a planner's solution stands for."""
    if isinstance(value, Component | str):
        return value
    if hasattr(value, "optimal_actions"):
        return Table(value.policy)
    return Rule(value) if callable(value) else Table(value)


def evaluated() -> Any:
    """Declare a prediction agent's `policy`."""
    doc = "The policy to evaluate: a table, a function or a planner's solution will do."
    return fields.part(Uniform(), FixedPolicy, coerce=as_policy, doc=doc)
