"""Contextual bandit agents, which regress the immediate reward on the observation's features."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Agent, Clock, Decision, Environment, Transition
from jaxrl_tab.features import Features, as_vector
from jaxrl_tab.features.identity import Identity
from jaxrl_tab.policies import Greedy, Situation
from jaxrl_tab.weights.ridge import Ridge

_MOST_ENTRIES = 2**24


class Regression(NamedTuple):
    """What `LinUCB` and `LinearThompsonSampling` have learned.

    Attributes:
        ridge: θ as its `weights`, and Rᵀ as its `root`, with A⁻¹ = RᵀR. Their first axis has an
            entry for each action, or just one if the weights are shared.
        drawn: What the features drew for this run, if anything.
    """

    ridge: Ridge
    drawn: Any


class RidgeBandit(Agent, base=True):
    """An agent that estimates rewards by θ = A⁻¹ Σrx, where A = λI + Σxxᵀ. A subclass scores arms.

    Each arm has its own θ and A. If they are `shared`, the features are split into an equal part
    for each arm, which is that arm's x.
    """

    c: float = fields.number(1.0, 0, doc="Scale of the exploration; 0 is greedy.")
    regularization: float = fields.number(1.0, above=0, doc="λ: A starts as this times I.")
    features: Features = fields.part(Identity(), Features, doc="What rewards are linear in.")
    shared: bool = fields.flag(False, doc="Whether the arms differ in features and not in weights.")

    def check(self, env: Environment) -> None:
        size, arms = self.features.size(env), env.num_actions
        if self.shared and size % arms:
            raise self.error("shared", f"{size} features do not split equally among {arms} arms")
        models, width = self._shape(env)
        if (entries := models * width**2) > _MOST_ENTRIES:
            cause = f"need matrices of {entries:,} entries, and the limit is {_MOST_ENTRIES:,}"
            raise self.error("features", f"are {size:,}, which {cause}")

    def step_cost(self, env: Environment) -> float:
        return 6 * env.num_actions * self._shape(env)[1] ** 2

    def init(self, env: Environment, key: Array) -> Regression:
        ridge = Ridge.start(*self._shape(env), self.regularization)
        return Regression(ridge, self.features.draw(env, key))

    def scores(self, key: Array, means: Array, spreads: Array) -> Array:
        """The `[action]` scores to be greedy on, from each arm's θᵀx and its Rx."""
        raise NotImplementedError

    def act(
        self, env: Environment, state: Regression, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        x = self._contexts(env, state, observation)
        means, spreads = state.ridge.means(x), state.ridge.spreads(x)
        score_key, tie_key = jax.random.split(key)
        scores, legal = self.scores(score_key, means, spreads), env.legal_actions(observation)
        decision = Greedy().decide(tie_key, Situation(observation, scores, legal, clock))
        return decision._replace(memo=(means[decision.action], spreads[decision.action]))

    def learn(
        self, env: Environment, state: Regression, key: Array, step: Transition
    ) -> Regression:
        (mean, spread), model = step.memo, 0 if self.shared else step.action
        return state._replace(ridge=state.ridge.extended(model, spread, step.reward - mean))

    def values(self, env: Environment, state: Regression, observation: Array) -> Array:
        return state.ridge.means(self._contexts(env, state, observation))

    def weights(self, state: Regression) -> Array:
        return state.ridge.weights[0] if self.shared else state.ridge.weights.T

    def _shape(self, env: Environment) -> tuple[int, int]:
        """The number of regressions, and of features in each."""
        size, arms = self.features.size(env), env.num_actions
        return (1, size // arms) if self.shared else (arms, size)

    def _contexts(self, env: Environment, state: Regression, observation: Array) -> Array:
        """x as a row for each arm, or as one row that stands for them all."""
        active = self.features.encode(env, observation, state.drawn)
        return as_vector(active, self.features.size(env)).reshape(-1, self._shape(env)[1])


class LinUCB(RidgeBandit):
    """LinUCB: pulls the arm with the largest θᵀx + c√(xᵀA⁻¹x), where θ is the ridge estimate.

    The bonus is large for contexts unlike those that the arm was tried in. Each arm has its own θ
    and A = λI + Σxxᵀ. If they are `shared`, the features are split into an equal part for each arm.
    A step takes time in proportion to the arms times the square of the length of x.

    References:
        Li, Chu, Langford and Schapire (2010), *A Contextual-Bandit Approach to Personalized News
        Article Recommendation*, where c is α.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.LinUCB(c=rl.sweep([0.0, 1.0, 2.0]))
        >>> rl.Study(rl.envs.LinearBandit(), agent, seeds=100, steps=1000, metrics=["regret"]).runs
        300
    """

    def scores(self, key: Array, means: Array, spreads: Array) -> Array:
        return means + self.c * jnp.linalg.norm(spreads, axis=1)


class LinearThompsonSampling(RidgeBandit):
    """Linear Thompson sampling: acts greedily on weights that it draws from N(θ, c²A⁻¹).

    θ, A and `shared` are as for `LinUCB`. This is the exact posterior if the noise has a standard
    deviation of c, and the prior is N(0, c² / λ). The `probability` of a decision is its chance
    given the draw, as its chance beforehand has no closed form.

    References:
        Agrawal and Goyal (2013), *Thompson Sampling for Contextual Bandits with Linear Payoffs*,
        where c is v and the weights are shared.
    """

    def scores(self, key: Array, means: Array, spreads: Array) -> Array:
        if self.shared:  # the draw is θ + cRᵀz, for standard normal z
            return means + self.c * (spreads @ jax.random.normal(key, spreads.shape[1:]))
        deviations = jnp.linalg.norm(spreads, axis=1)  # an arm's draw matters only along its x
        return means + self.c * deviations * jax.random.normal(key, means.shape)
