"""Bandit agents whose rewards must lie in a known range.

Given an environment with several states, they treat each as a bandit of its own.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.tabular import TabularAgent
from jaxrl_tab.core import fields
from jaxrl_tab.core.authorship import jit_if_built_in
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.protocols import Clock, Decision, Environment, Transition, model_or_none
from jaxrl_tab.kernels.confidence import kl_upper_bound
from jaxrl_tab.policies import Greedy, Situation


class BoundedBandit(TabularAgent, base=True):
    """An agent whose rule is for rewards from 0 to 1, to which it maps `low` to `high`.

    Unless it is to `clip` rewards, it refuses a task whose model can pay outside that range. Where
    there is no model to ask, such a reward marks the run as diverged.
    """

    low: float = fields.number(0.0, doc="The least reward.", kw_only=True)
    high: float = fields.number(1.0, doc="The greatest reward.", kw_only=True)
    clip: bool = fields.declare(
        dataclasses.replace(fields.FLAG, doc="Whether to clip other rewards, and not refuse them."),
        False,
        kw_only=True,
    )

    def validate(self) -> None:
        if not is_traced((self.low, self.high)) and self.high <= self.low:
            raise self.error("high", f"must exceed low; got {self.high} and {self.low}")

    def check(self, env: Environment) -> None:
        super().check(env)
        paid = None if self.clip else _reward_range(env)
        if paid is None or is_traced((paid, self.low, self.high)):
            return
        least, most = jax.device_get(paid)
        if least < self.low or most > self.high:
            raise self.error(
                "low" if least < self.low else "high",
                f"rewards must be from {self.low:g} to {self.high:g}, but those of "
                f"{type(env).__name__} range from {least:g} to {most:g}; "
                "widen low and high, or set clip=True",
            )

    def scaled(self, reward: Array) -> Array:
        """The reward from 0 to 1. One out of range is infinite, so that the run has diverged."""
        share = jnp.clip((reward - self.low) / (self.high - self.low), 0, 1)
        is_within = (self.low <= reward) & (reward <= self.high)
        return share if self.clip else jnp.where(is_within, share, jnp.inf)

    def unscaled(self, share: Array) -> Array:
        """The reward that a number from 0 to 1 stands for."""
        return self.low + share * (self.high - self.low)


@jit_if_built_in
def _reward_range(env: Environment) -> tuple[Array, Array] | None:
    """The least and the greatest reward that the environment's model allows, if it has one."""
    if (model := model_or_none(env.draw(jax.random.key(0)))) is None:
        return None
    possible = (model.probability > 0) & ~model.terminal[:, None, None]
    possible &= True if model.legal is None else model.legal[..., None]
    reach = 0 if model.reward_std is None else jnp.where(model.reward_std > 0, jnp.inf, 0)
    return (
        jnp.where(possible, model.reward - reach, jnp.inf).min(),
        jnp.where(possible, model.reward + reach, -jnp.inf).max(),
    )


class Winnings(NamedTuple):
    """What `BetaThompsonSampling` and `KLUCB` have learned, each as `[state, action]`.

    Attributes:
        pulls: How often each arm was pulled.
        wins: The whole part of the sum of its scaled rewards. As an integer, it counts on where a
            32-bit float would stall.
        fraction: The rest of that sum.
    """

    pulls: Array
    wins: Array
    fraction: Array

    @classmethod
    def none(cls, shape: tuple[int, int]) -> Winnings:
        """Before any pull."""
        return cls(jnp.zeros(shape, jnp.int32), jnp.zeros(shape, jnp.int32), jnp.zeros(shape))

    def add(self, step: Transition, reward: Array) -> Winnings:
        """After the pull of this `step`, which paid a `reward` from 0 to 1."""
        pair = step.observation, step.action
        fraction = self.fraction[pair] + reward
        whole = (fraction >= 1).astype(jnp.int32)
        return Winnings(
            self.pulls.at[pair].add(1),
            self.wins.at[pair].add(whole),
            self.fraction.at[pair].set(fraction - whole),
        )

    def at(self, observation: Array) -> Winnings:
        """The `[action]` entries of one state."""
        return Winnings(*(table[observation] for table in self))

    @property
    def mean(self) -> Array:
        """The mean scaled reward of each arm, or 0 if it is untried."""
        return (self.wins + self.fraction) / jnp.maximum(self.pulls, 1)


class BetaThompsonSampling(BoundedBandit):
    """Thompson sampling: pulls the arm with the largest draw from Beta(a + wins, b + losses).

    It is the usual first choice for rewards of 0 or 1, and has nothing to tune. A reward r between
    those counts as a win with chance r. The weights are the posterior means. The `probability` of a
    decision is its chance given the draws, as its chance beforehand has no closed form.

    References:
        Thompson (1933), *On the Likelihood that One Unknown Probability Exceeds Another in View of
        the Evidence of Two Samples*. Agrawal and Goyal (2012), *Analysis of Thompson Sampling for
        the Multi-armed Bandit Problem*, for rewards between 0 and 1.

    Examples:
        >>> import jaxrl_tab as rl
        >>> env = rl.envs.BernoulliBandit(means=[0.5, 0.4])
        >>> agent = rl.agents.BetaThompsonSampling(prior_wins=rl.sweep([1, 10]))
        >>> rl.Study(env, agent, seeds=1000, steps=1000, metrics=["cumulative_regret"]).runs
        2000
    """

    prior_wins: float = fields.number(1.0, above=0, doc="The prior's first parameter, a.")
    prior_losses: float = fields.number(1.0, above=0, doc="The prior's second parameter, b.")

    def init(self, env: Environment, key: Array) -> Winnings:
        return Winnings.none(self.shape(env))

    def act(
        self, env: Environment, state: Winnings, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        draw_key, tie_key = jax.random.split(key)
        draws = jax.random.beta(draw_key, *self._posterior(state.at(observation)))
        situation = Situation(observation, draws, env.legal_actions(observation), clock)
        return Greedy().decide(tie_key, situation)

    def learn(self, env: Environment, state: Winnings, key: Array, step: Transition) -> Winnings:
        won = jnp.ceil(self.scaled(step.reward) - jax.random.uniform(key))  # 1 with that chance
        return state.add(step, won)

    def weights(self, state: Winnings) -> Array:
        wins, losses = self._posterior(state)
        return self.unscaled((wins + state.fraction) / (wins + losses))

    def _posterior(self, seen: Winnings) -> tuple[Array, Array]:
        return self.prior_wins + seen.wins, self.prior_losses + (seen.pulls - seen.wins)


class KLUCB(BoundedBandit):
    """KL-UCB: tries each arm, then pulls that with the largest q for which n · kl(mean, q) ≤ ln t.

    Here n counts the arm's pulls, t counts all pulls so far, and kl is the divergence between two
    coins. This bound is tighter than that of `rl.policies.UCB`, above all where means are near 0 or
    1. The weights are the sample means.

    References:
        Garivier and Cappé (2011), *The KL-UCB Algorithm for Bounded Stochastic Bandits and Beyond*.
    """

    c: float = fields.number(0.0, 0, doc="Adds c ln ln t to ln t, where that is positive.")

    def init(self, env: Environment, key: Array) -> Winnings:
        return Winnings.none(self.shape(env))

    def act(
        self, env: Environment, state: Winnings, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        here = state.at(observation)
        log_t = jnp.log(jnp.maximum(here.pulls.sum(dtype=jnp.int32), 1).astype(float))
        level = log_t + self.c * jnp.log(jnp.maximum(log_t, 1))
        bounds = kl_upper_bound(here.mean, level / jnp.maximum(here.pulls, 1))
        indices = jnp.where(here.pulls == 0, jnp.inf, bounds)
        situation = Situation(observation, indices, env.legal_actions(observation), clock)
        return Greedy().decide(key, situation)

    def learn(self, env: Environment, state: Winnings, key: Array, step: Transition) -> Winnings:
        return state.add(step, self.scaled(step.reward))

    def weights(self, state: Winnings) -> Array:
        return self.unscaled(state.mean)


class Exp3State(NamedTuple):
    """What `Exp3` has learned.

    Attributes:
        log_weights: ln w, `[state, action]`. Only the ratios of w matter, so each state's largest
            is kept at 1, and none overflows.
    """

    log_weights: Array


class Exp3(BoundedBandit):
    """Exp3: pulls with chances p = (1 − g) w / Σw + g / K, and multiplies that w by exp(gr / pK).

    K is the number of legal arms, and g is `exploration`. Its guarantee holds for any sequence of
    rewards, even one that an adversary chose. It pays for that with more regret than `KLUCB` has
    where the arms never change. Its values are the shares w / Σw, which estimate no reward.

    References:
        Auer, Cesa-Bianchi, Freund and Schapire (2002), *The Nonstochastic Multiarmed Bandit
        Problem*, where g is γ.
    """

    exploration: float = fields.number(0.1, 0, 1, doc="The share of pulls made at random, g.")

    def init(self, env: Environment, key: Array) -> Exp3State:
        return Exp3State(jnp.zeros(self.shape(env)))

    def act(
        self, env: Environment, state: Exp3State, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        legal = self._legal(env, observation)
        shares = kernels.softmax(state.log_weights[observation], legal=legal)
        chances = (1 - self.exploration) * shares + self.exploration * kernels.uniform(legal)
        action = kernels.sample(chances, jax.random.uniform(key))
        return Decision(action, chances[action])

    def learn(self, env: Environment, state: Exp3State, key: Array, step: Transition) -> Exp3State:
        arms = self._legal(env, step.observation).sum(dtype=jnp.int32)
        gain = self.exploration * self.scaled(step.reward) / (step.probability * arms)
        log_weights = state.log_weights[step.observation].at[step.action].add(gain)
        return Exp3State(
            state.log_weights.at[step.observation].set(log_weights - log_weights.max())
        )

    def weights(self, state: Exp3State) -> Array:
        return jax.nn.softmax(state.log_weights)

    def _legal(self, env: Environment, observation: Array) -> Any:
        legal = env.legal_actions(observation)
        return jnp.ones(env.num_actions, bool) if legal is None else legal
