"""Agents that keep a Gaussian-process posterior over values."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.declarations import acting_policy
from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Agent, Clock, Decision, Environment, Transition
from jaxrl_tab.core.spaces import NO_BOUND, Discrete
from jaxrl_tab.covariances import Covariance, Gaussian, StateAction
from jaxrl_tab.kernels import GPTDState
from jaxrl_tab.kernels.gp import NOISE_MODELS
from jaxrl_tab.policies import EpsilonGreedy, FixedPolicy, Policy, Situation, evaluated

MOST_ENTRIES = 4096


class GPAgent(Agent, base=True):
    """An agent whose state is a sparse online GPTD posterior, by default over state values.

    The covariance sees each bounded dimension of an observation scaled to [0, 1], and anything else
    as it is. Discrete states are thus 1 apart, and at a length of 0.2 they form a table.
    """

    covariance: Covariance = fields.part(
        Gaussian(10.0, 0.2), Covariance, doc="The prior over values."
    )
    policy: Policy = acting_policy(EpsilonGreedy())
    noise: float = fields.number(1.0, above=0, doc="Standard deviation of the noise, σ.")
    threshold: float = fields.number(
        0.1, 0, doc="Unexplained prior variance above which a point joins the dictionary, ν."
    )
    capacity: int = fields.integer(
        128, 1, MOST_ENTRIES, static=True, doc="Most dictionary entries. A step costs its square."
    )
    noise_model: str = fields.choice(
        "monte_carlo", NOISE_MODELS, doc="Whether the noise is on returns or on rewards."
    )

    @property
    def prior(self) -> Covariance:
        """The covariance of two of the points that it learns about."""
        if isinstance(self.covariance, StateAction):
            raise self.error("covariance", "must be of states alone; StateAction is for GPSarsa")
        return self.covariance

    def validate(self) -> None:
        self.prior.validate()

    def check(self, env: Environment) -> None:
        self.policy.check(env)
        if self.policy.counts_visits:
            raise self.error("policy", "needs visit counts, which a Gaussian process does not keep")

    def init(self, env: Environment, key: Array) -> GPTDState:
        return kernels.gptd_prior(_scaled(env, env.reset(key)[0]), self.capacity)

    def learn(self, env: Environment, state: GPTDState, key: Array, step: Transition) -> GPTDState:
        here, there = _scaled(env, step.observation), _scaled(env, step.next_observation)
        return self.update(state, here, step, there)

    def update(self, state: GPTDState, here: Any, step: Transition, there: Any) -> GPTDState:
        """The posterior after a `step` between two of the covariance's points."""
        return kernels.gptd_update(
            self.prior,
            state,
            here,
            step.reward,
            step.discount,
            there,
            last=step.last,
            noise=self.noise,
            threshold=self.threshold,
            noise_model=self.noise_model,
        )

    def posterior(
        self, env: Environment, state: GPTDState, observation: Array
    ) -> tuple[Array, Array]:
        """What the agent believes about an observation's value.

        Args:
            env: The task.
            state: The agent's state.
            observation: Any observation.

        Returns:
            The mean and the variance: scalars for state values, or `[action]` for action values.
        """
        return kernels.gptd_predict(self.prior, state, _scaled(env, observation))

    def values(self, env: Environment, state: GPTDState, observation: Array) -> Array:
        return self.posterior(env, state, observation)[0]

    def weights(self, state: GPTDState) -> Array:
        return state.mean

    def diagnostics(self, state: GPTDState) -> dict[str, Array]:
        size = state.dictionary.size.astype(float)
        return {"dictionary_size": size, "dictionary_full": (size == self.capacity).astype(float)}

    def step_cost(self, env: Environment) -> float:
        return 4 * self.capacity**2


class GPTD(GPAgent):
    """Gaussian-process TD: a posterior over the state values of a fixed policy.

    It needs no features and no step size, and `posterior` says how sure it is. Use it where steps
    are scarce: each costs the square of `capacity`.

    References:
        Engel, Mannor and Meir (2003), *Bayes Meets Bellman*, and (2005), *Reinforcement Learning
        with Gaussian Processes*.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.GPTD(rl.covariances.Gaussian(10.0, 0.2), noise=1.0, capacity=64)
        >>> agent.check(rl.envs.ContinuousMaze())
    """

    predicts: ClassVar[bool] = True

    policy: FixedPolicy = evaluated()

    def act(
        self, env: Environment, state: GPTDState, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        values, legal = jnp.zeros(env.num_actions), env.legal_actions(observation)
        return self.policy.decide(key, Situation(observation, values, legal, clock))

    def target_policy(self) -> FixedPolicy:
        return self.policy


class GPControl(GPAgent, base=True):
    """A Gaussian-process agent that acts on its posterior."""

    optimism: float | None = fields.number(
        None, doc="Standard deviations added to values when acting. None skips their cost."
    )

    def outlook(self, env: Environment, state: GPTDState, observation: Array) -> Array:
        """The posterior as the policy is to see it."""
        mean, variance = self.posterior(env, state, observation)
        return mean if self.optimism is None else mean + self.optimism * jnp.sqrt(variance)


class GPSarsa(GPControl):
    """GPSARSA: `GPTD` over state-action pairs, acting on the posterior.

    Use it for control where steps are scarce and good features are unknown. `optimism` turns its
    uncertainty into exploration. A `covariance` of states alone stands for
    `StateAction(covariance)`.

    References:
        Engel, Mannor and Meir (2005), *Reinforcement Learning with Gaussian Processes*.
    """

    @property
    def prior(self) -> StateAction:
        given = self.covariance
        return given if isinstance(given, StateAction) else StateAction(given)

    def init(self, env: Environment, key: Array) -> GPTDState:
        return kernels.gptd_prior(self._pair(env, env.reset(key)[0], 0), self.capacity)

    def act(
        self, env: Environment, state: GPTDState, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        values, legal = self.outlook(env, state, observation), env.legal_actions(observation)
        return self.policy.decide(key, Situation(observation, values, legal, clock))

    def learn_and_act(
        self, env: Environment, state: GPTDState, key: Array, step: Transition
    ) -> tuple[GPTDState, Decision]:
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        here = self._pair(env, step.observation, step.action)
        there = self._pair(env, step.next_observation, following.action)
        return self.update(state, here, step, there), following

    def posterior(
        self, env: Environment, state: GPTDState, observation: Array
    ) -> tuple[Array, Array]:
        def of(action: Array) -> tuple[Array, Array]:
            point = self._pair(env, observation, action)
            return kernels.gptd_predict(self.prior, state, point)

        return jax.vmap(of)(jnp.arange(env.num_actions))

    def _pair(self, env: Environment, observation: Array, action: Any) -> tuple[Array, Array]:
        return self.prior.pair(_scaled(env, observation), action, env.num_actions)


def _scaled(env: Environment, observation: Array) -> Array:
    point, space = jnp.asarray(observation, float).reshape(-1), env.observation_space
    if isinstance(space, Discrete):
        return point
    low, high = np.ravel(space.low), np.ravel(space.high)
    bounded = (abs(low) < NO_BOUND) & (abs(high) < NO_BOUND) & (low < high)
    low, high = np.where(bounded, low, 0.0), np.where(bounded, high, 1.0)
    return (point - jnp.asarray(low)) * jnp.asarray(1 / (high - low))
