"""Policies, which turn what an agent knows into action probabilities.

Give one as an agent's `policy`. Most choose from the agent's action values, and are for control. A
`FixedPolicy` looks at the observation alone, and is what a prediction agent or a planner evaluates.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl_tab import kernels, schedules
from jaxrl_tab.core import fields
from jaxrl_tab.core.blame import blaming, expect_array
from jaxrl_tab.core.component import Component, children, is_traced
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import (
    Clock,
    Decision,
    Environment,
    action_box,
    model_or_none,
    state_count,
)
from jaxrl_tab.core.spaces import NO_BOUND, Box, Discrete
from jaxrl_tab.schedules import Progress, Schedule

__all__ = [
    "UCB",
    "EpsilonGreedy",
    "ExplorationFunction",
    "FixedPolicy",
    "GaussianNoise",
    "Greedy",
    "Policy",
    "Rule",
    "Situation",
    "Softmax",
    "Table",
    "Uniform",
]


class Situation(NamedTuple):
    """What a policy has to choose from, in one state.

    Attributes:
        observation: The observation.
        values: The agent's `[action]` values there.
        legal: An `[action]` mask of the legal actions, or `None` if all are.
        clock: The numbers of steps and episodes that the run has finished, as `clock.step` and
            `clock.episode`.
        visits: The `[action]` counts of earlier visits, or `None` if the agent does not count them.
    """

    observation: Array
    values: Array
    legal: Array | None
    clock: Clock
    visits: Array | None = None

    @property
    def progress(self) -> Progress:
        """What to call a schedule with. Its `visits` are those of the state, over all actions."""
        return Progress(self.clock, None if self.visits is None else self.visits.sum(0))


class Policy(Component, base=True):
    """The base of all policies: action probabilities, given the agent's action values.

    For your own, subclass it and write `probabilities`. If that reads `situation.visits`, make
    `counts_visits` true as well.

    Examples:
        This policy adds a bonus to the actions that have seldom been tried.

        >>> import jaxrl_tab as rl
        >>> class Curious(rl.policies.Policy):
        ...     bonus: float = rl.fields.number(1.0, 0)
        ...     counts_visits = True
        ...
        ...     def probabilities(self, situation):
        ...         hopes = situation.values + self.bonus / (1 + situation.visits)
        ...         return rl.kernels.greedy(hopes, situation.legal)
        >>> agent = rl.agents.QLearning(policy=Curious(bonus=rl.sweep([0.5, 2.0])))
    """

    def probabilities(self, situation: Situation) -> Array:
        """Compute the probability of each action.

        Args:
            situation: The action values, the legal actions and the counts in one state.

        Returns:
            The `[action]` probabilities. They must sum to 1, and be 0 for illegal actions.
        """
        raise NotImplementedError

    def decide(self, key: Array, situation: Situation) -> Decision:
        """Draw an action from the policy's probabilities.

        Args:
            key: A JAX random key.
            situation: The action values, the legal actions and the counts in one state.

        Returns:
            An `rl.Decision` with the action and the probability that it had.
        """
        probabilities = self.probabilities(situation)
        chance = jax.random.uniform(key, dtype=jnp.float32)
        action = kernels.sample(probabilities, chance.astype(probabilities.dtype))
        return Decision(action, jnp.asarray(probabilities)[action])

    def appraise(self, values: Array, visits: Array) -> Array:
        """Say what the policy takes actions to be worth, for an agent that plans with a model.

        `rl.agents.ActiveADP` backs up these numbers in place of its values, so that optimism about
        untried actions draws it to them from afar.

        Args:
            values: Action values, of any shape.
            visits: The number of times that each was tried, of the same shape.

        Returns:
            An array of that shape. By default it is `values` itself.
        """
        return values

    def check(self, env: Environment) -> None:
        """Refuse an environment that this policy cannot act in, before a run begins.

        Args:
            env: The environment.

        Raises:
            ConfigError: If the policy does not suit it. By default, any environment will do.
        """

    @property
    def counts_visits(self) -> bool:
        """Whether the agent must count visits. By default it must if a schedule here needs them."""
        return any(map(schedules.counts_visits, children(self).values()))


class Greedy(Policy):
    """Take the legal action with the best value, and break ties at random.

    It does not explore, so use it with optimistic initial values or as a target policy.
    """

    def probabilities(self, situation: Situation) -> Array:
        return kernels.greedy(situation.values, situation.legal)


class EpsilonGreedy(Policy):
    """Act greedily, but with probability `epsilon` take a legal action at random.

    This is the simplest way to keep exploring. The random action may be the greedy one.

    Examples:
        In episode k, counted from 1, this agent explores with probability 1/k.

        >>> import jaxrl_tab as rl
        >>> policy = rl.policies.EpsilonGreedy(rl.schedules.Harmonic(by="episode"))
        >>> agent = rl.agents.Sarsa(policy=policy)

    References:
        Sutton and Barto (2018), section 2.2.
    """

    epsilon: float | Schedule = schedules.scheduled(0.1, 0, 1, doc="Chance of a random action.")

    def probabilities(self, situation: Situation) -> Array:
        epsilon = schedules.current(self.epsilon, situation.progress)
        return kernels.epsilon_greedy(situation.values, epsilon, situation.legal)


class Softmax(Policy):
    """Take each legal action with a probability in proportion to exp(value / `temperature`).

    This is also called Boltzmann exploration. Unlike `EpsilonGreedy`, it seldom tries an action
    that looks far worse than the best. A good temperature depends on the scale of the values.

    References:
        Sutton and Barto (2018), section 2.8.
    """

    temperature: float | Schedule = schedules.scheduled(
        1.0, 0, doc="How random it is; 0 is greedy."
    )

    def probabilities(self, situation: Situation) -> Array:
        temperature = schedules.current(self.temperature, situation.progress)
        return kernels.softmax(situation.values, temperature, situation.legal)


class UCB(Policy):
    """Take the action with the best upper confidence bound, value + `c` · √(ln t / visits).

    Untried actions come first. `visits` counts the earlier tries of an action in this state, and t
    counts the visits to the state, this one included. It is made for bandits, and needs a table or
    other sparse features.

    References:
        Sutton and Barto (2018), section 2.7.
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
    """Act greedily, but count an action as worth `optimistic_value` until it has had enough tries.

    This is the exploration function f(u, n), with `optimistic_value` for R⁺ and `tries` for Nₑ. It
    needs a table or other sparse features. It explores best with `rl.agents.ActiveADP`, which plans
    its way to untried actions.

    References:
        Russell and Norvig, *Artificial Intelligence: A Modern Approach*, the chapter on
        reinforcement learning.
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
    """The base of policies that depend on the observation alone, and never change.

    Such a policy has values for a prediction agent to learn, or for a planner to compute. `Table`
    and `Rule` cover most needs. For one with fields to sweep, subclass this and write `at`, or
    `sample` if actions are continuous.
    """

    _named_in_errors: ClassVar[str] = "at"

    def at(self, observation: Array, legal: Array) -> Array:
        """Compute the probability of each action for one observation.

        Args:
            observation: The observation.
            legal: An `[action]` mask of the legal actions. It is never `None`.

        Returns:
            The `[action]` probabilities. They must sum to 1, and be 0 for illegal actions.
        """
        raise NotImplementedError

    def probabilities(self, situation: Situation) -> Array:
        everything = jnp.ones(len(situation.values), bool)
        legal = everything if situation.legal is None else situation.legal
        return self.at(situation.observation, legal)

    def sample(self, key: Array, observation: Array, box: Box) -> Decision:
        """Draw a continuous action. It takes the place of `at` in a task whose actions are a `Box`.

        Args:
            key: A JAX random key.
            observation: The observation.
            box: The environment's `action_space`.

        Returns:
            The `[dimension]` action with its density, or with 1 if nothing is left to chance.
        """
        raise NotImplementedError

    def decide_in(self, env: Environment, key: Array, observation: Array, clock: Clock) -> Decision:
        """Draw an action in an environment, whether its actions are discrete or continuous.

        Args:
            env: The environment.
            key: A JAX random key.
            observation: The observation.
            clock: The run's progress.

        Returns:
            An `rl.Decision` with the action and its probability or density.
        """
        if box := action_box(env):
            return self.sample(key, observation, box)
        values, legal = jnp.zeros(env.num_actions), env.legal_actions(observation)
        return self.decide(key, Situation(observation, values, legal, clock))

    def tabulate(self, env: Environment) -> Array:
        """List the policy's probabilities in every state.

        Args:
            env: An environment with a finite model.

        Returns:
            The `[state, action]` probabilities.
        """
        model = env.model()
        legal = jnp.ones(model.probability.shape[:2], bool) if model.legal is None else model.legal
        return jax.vmap(self.at)(jnp.arange(model.num_states, dtype=jnp.int32), legal)

    def check(self, env: Environment) -> None:
        if action_box(env):
            _check_sample(self, env)
            return
        if is_traced((self, env)):
            return
        with jax.core.eval_context():
            observations, chances, legal = jax.device_get(_survey(self, env))
        if chances.shape != legal.shape:
            cause = f"must give an action or {env.num_actions} probabilities"
            raise self.error(self._named_in_errors, f"{cause}; got shape {chances.shape[1:]}")
        faults = {
            f"is not a distribution over the {env.num_actions} actions, nor one of them": (
                (chances < 0).any(1) | ~(abs(chances.sum(1) - 1) <= 1e-4)
            ),
            "takes an illegal action": ((chances > 0) & ~legal).any(1),
        }
        for cause, rows in faults.items():
            if (rows := rows & legal.any(1)).any():
                raise self.error(
                    self._named_in_errors, f"state {observations[rows.argmax()]} {cause}"
                )

    def check_covers(self, target: FixedPolicy, env: Environment) -> None:
        """Refuse to be the behavior policy for a target that takes an action this one never does.

        Importance sampling needs such coverage. Every state of a discrete environment is checked,
        but only a sample of continuous observations.

        Args:
            target: The policy that is to be evaluated.
            env: The environment that both act in.

        Raises:
            ConfigError: If there is such an action. The message names it and its state.
        """
        if is_traced((self, target, env)):
            return
        with jax.core.eval_context():
            observations, chances, legal = jax.device_get(_survey(self, env))
            missed = (np.asarray(_survey(target, env)[1]) > 0) & (chances == 0) & legal
        for row, action in np.argwhere(missed)[:1]:
            where = f"in state {observations[row]}"
            raise ConfigError(f"never takes action {action} {where}, but policy does")


def _check_sample(policy: FixedPolicy, env: Environment) -> None:
    def first_decision(env: Any, key: Array) -> None:
        observation = env.draw(key).prepare().reset(jax.random.clone(key))[0]
        with blaming(policy, "function" if isinstance(policy, Rule) else "sample"):
            decision = policy.sample(jax.random.clone(key), observation, box := env.action_space)
            expect_array("the action", decision.action, (len(box.low),), "real")
            expect_array("the density", decision.probability, (), "numeric")

    with jax.disable_jit(False):
        jax.eval_shape(first_decision, env, jax.eval_shape(jax.random.key, 0))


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
    """Take every legal action with the same probability.

    It is the policy that prediction agents and planners evaluate unless they are given another.
    Continuous actions are drawn evenly from their box, which must be bounded.
    """

    def at(self, observation: Array, legal: Array) -> Array:
        return kernels.uniform(legal)

    def sample(self, key: Array, observation: Array, box: Box) -> Decision:
        low, high = jnp.asarray(box.low, float), jnp.asarray(box.high, float)
        action = jax.random.uniform(key, low.shape, minval=low, maxval=high)
        return Decision(action, 1 / jnp.prod(jnp.where(high > low, high - low, 1)))

    def check(self, env: Environment) -> None:
        box = action_box(env)
        if box and not is_traced(box) and (np.abs(box) >= NO_BOUND).any():
            cause = f"{type(env).__name__}'s are unbounded; give a function, or GaussianNoise"
            raise ConfigError(f"Uniform: needs bounds on continuous actions, and {cause}")


class Table(FixedPolicy):
    """A fixed policy that you list for each state of a discrete environment.

    Give `[state, action]` probabilities, or a `[state]` array of actions. Where a fixed policy is
    asked for, a plain array is turned into a `Table` for you.
    """

    _named_in_errors: ClassVar[str] = "table"

    table: Array = fields.array(doc="Probabilities by state and action, or an action by state.")

    def validate(self) -> None:
        if self.table.ndim not in (1, 2):
            raise self.error("table", f"must be [state] or [state, action]; got {self.table.shape}")

    def at(self, observation: Array, legal: Array) -> Array:
        entry = jnp.asarray(self.table)[observation]
        return (entry if entry.ndim else jnp.arange(len(legal)) == entry).astype(float)

    def check(self, env: Environment) -> None:
        if action_box(env):
            raise self.error("table", "cannot list continuous actions; give a Rule")
        shape = state_count(env, "Table.table", "; give a Rule"), env.num_actions
        if self.table.shape != shape[: self.table.ndim]:
            raise self.error(
                "table", f"must have shape {shape} or {shape[:1]}; got {self.table.shape}"
            )
        super().check(env)


class Rule(FixedPolicy):
    """A fixed policy that you give as a function of the observation.

    The function returns an action, or `[action]` probabilities. It is compiled, so write
    `jnp.where` in place of a Python `if`. Where a fixed policy is asked for, a plain function is
    turned into a `Rule` for you. Where actions are continuous, it returns the `[dimension]` action.

    Examples:
        On mountain car, this pushes in the direction of the velocity.

        >>> import jax.numpy as jnp
        >>> import jaxrl_tab as rl
        >>> policy = rl.policies.Rule(lambda observation: jnp.where(observation[1] < 0, 0, 2))
        >>> agent = rl.agents.TD(features=rl.features.TileCoding(), policy=policy)
    """

    _named_in_errors: ClassVar[str] = "function"

    function: Callable[[Array], Array] = fields.static(
        doc="From an observation to an action, or to probabilities."
    )

    def at(self, observation: Array, legal: Array) -> Array:
        answer = jnp.asarray(self.function(observation))
        if answer.ndim == 0:
            answer = jax.nn.one_hot(answer.astype(jnp.int32), len(legal))
        return answer.astype(float)

    def sample(self, key: Array, observation: Array, box: Box) -> Decision:
        return Decision(_as_action(self.function(observation)), jnp.ones(()))


class GaussianNoise(FixedPolicy):
    """A fixed policy for continuous actions: a function of the observation, plus Gaussian noise.

    Use it to evaluate a controller that explores, or to log its steps with their densities.

    Examples:
        >>> import jaxrl_tab as rl
        >>> policy = rl.policies.GaussianNoise(lambda x: -0.5 * x, std=rl.sweep([0.1, 1.0]))
        >>> agent = rl.agents.TD(features=rl.features.Monomials(2), policy=policy)
    """

    mean: Callable[[Array], Array] = fields.static(doc="From an observation to the mean action.")
    std: float = fields.number(1.0, above=0, doc="Standard deviation in each dimension.")

    def sample(self, key: Array, observation: Array, box: Box) -> Decision:
        mean = _as_action(self.mean(observation))
        return gaussian_decision(key, mean, jnp.full(mean.shape, self.std, float))

    def check(self, env: Environment) -> None:
        if not action_box(env):
            cause = f"{type(env).__name__} has discrete ones"
            raise ConfigError(f"GaussianNoise: needs continuous actions, and {cause}")
        super().check(env)


def gaussian_decision(key: Array, mean: Array, std: Array) -> Decision:
    """A draw from independent normal distributions, with its density."""
    noise = jax.random.normal(key, mean.shape, mean.dtype)
    log_density = -jnp.sum(noise**2 / 2 + jnp.log(std) + math.log(math.tau) / 2)
    return Decision(mean + std * noise, jnp.exp(log_density))


def _as_action(answer: Any) -> Array:
    """A scalar will do for an action of one dimension."""
    return jnp.atleast_1d(jnp.asarray(answer, float))


def as_policy(value: Any) -> Any:
    """The policy that a table, a function or a planner's solution stands for."""
    if isinstance(value, Policy):  # a field converts only what is not of the kind that it needs
        raise ConfigError(
            f"must be a FixedPolicy component, and {type(value).__name__} chooses by values; "
            "rl.learned_policy joins it to an agent's weights"
        )
    if isinstance(value, Component | str):
        return value
    if hasattr(value, "optimal_actions"):
        return Table(value.policy)
    return Rule(value) if callable(value) else Table(value)


def evaluated() -> Any:
    """Declare a prediction agent's `policy`."""
    doc = "The policy to evaluate: a table, a function or a planner's solution will do."
    return fields.part(Uniform(), FixedPolicy, coerce=as_policy, doc=doc)
