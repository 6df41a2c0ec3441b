"""Learning from whole returns."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab import kernels
from jaxrl_tab.agents.declarations import step_size
from jaxrl_tab.agents.episodes import check_episodes_end
from jaxrl_tab.agents.linear import LinearPrediction, LinearState
from jaxrl_tab.agents.off_policy import OffPolicyControl
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import naming
from jaxrl_tab.core.protocols import Decision, Environment, Transition
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.features import Active, Tabular
from jaxrl_tab.policies import FixedPolicy, Policy, Uniform
from jaxrl_tab.schedules import SampleAverage, Schedule
from jaxrl_tab.weights import EpisodicWeights, Weights


class MonteCarloState(NamedTuple):
    """What a Monte Carlo agent has learned.

    Attributes:
        weights: The weights, with the updates that wait for the episode's end.
        visits: As in `LinearState`.
        drawn: As in `LinearState`.
        last_visited: The latest episode that visited each `[state, action]`, or `None` if every
            visit counts.
    """

    weights: EpisodicWeights
    visits: Weights | None
    drawn: Any
    last_visited: Array | None

    def noting_visit(self, step: Transition, column: Any) -> tuple[MonteCarloState, Any]:
        """The state with this visit noted, and whether the visit counts."""
        if self.last_visited is None:
            return self, True
        entry, episode = (step.observation, column), step.clock.episode
        is_first = self.last_visited[entry] != episode
        return self._replace(last_visited=self.last_visited.at[entry].set(episode)), is_first


def _visits() -> Any:
    return fields.choice("first", ("first", "every"), doc="Which visits in an episode count.")


def _sampling() -> Any:
    doc = "The kind of importance sampling, off-policy."
    return fields.choice("weighted", ("weighted", "ordinary"), doc=doc)


class MonteCarlo(LinearPrediction):
    """Monte Carlo prediction: when an episode ends, w ← w + α[G − V(S)]x for each visit.

    By default each value is the mean of the returns that followed first visits. It does not
    bootstrap, except at a cut-off, so it is unbiased but noisy. With `visits="every"` it is Russell
    and Norvig's direct utility estimation.

    References:
        Sutton and Barto (2018), sections 5.1, 5.5 and 9.3.

    Examples:
        >>> import jaxrl_tab as rl
        >>> first_visit = rl.agents.MonteCarlo()
        >>> constant_alpha = rl.agents.MonteCarlo(alpha=0.01, visits="every")
    """

    alpha: float | Schedule = step_size(SampleAverage())
    visits: str = _visits()
    sampling: str = _sampling()

    def validate(self) -> None:
        super().validate()
        _check_sampling(self)

    def check(self, env: Environment) -> None:
        super().check(env)
        check_episodes_end(self, env)

    def hold(self, table: Array, example: Active) -> EpisodicWeights:
        return _episodic(self, table)

    def init(self, env: Environment, key: Array) -> MonteCarloState:
        return _unvisited(self, env, super().init(env, key))

    def learn_and_act(
        self, env: Environment, state: MonteCarloState, key: Array, step: Transition
    ) -> tuple[MonteCarloState, Decision]:
        # V(S) ← V(S) + α(WG − V(S)), once the episode has ended
        state, counts = state.noting_visit(step, 0)
        state, alpha = self.visit(state, step, counts)
        weights = state.weights.toward_return(step.memo, 0, alpha, self.ratio(env, step), counts)
        state = state._replace(weights=weights)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        there = following.memo

        # G = R + γG′ and W = ρW′, where V(S′) stands for G′ at a cut-off
        reward = step.reward + jnp.where(step.truncated, step.discount * there.value(), 0)
        ratio = self.behavior and self.ratio_at(env, step.next_observation, following)
        weights, there = weights.extend_returns(reward, step.discount, step.last, there, ratio)
        return state._replace(weights=weights), following._replace(memo=there)


class MonteCarloControl(OffPolicyControl):
    """Monte Carlo control: when an episode ends, w ← w + α[G − Q(S, A)]x for each visit.

    It suits tasks with short episodes, such as blackjack. It explores by `exploring_starts`, by its
    `policy`, or by a `behavior`, in which case `policy` is the target. For GLIE, give `policy` an ε
    that falls by episode.

    References:
        Sutton and Barto (2018), sections 5.3, 5.4 and 5.7.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.MonteCarloControl(policy=rl.policies.Greedy(), exploring_starts=True)
        >>> rl.Study(rl.envs.Blackjack(), agent, seeds=4, episodes=500_000).runs
        4
    """

    alpha: float | Schedule = step_size(SampleAverage())
    visits: str = _visits()
    sampling: str = _sampling()
    exploring_starts: bool = fields.flag(doc="Begin each episode from a random state and action.")

    def validate(self) -> None:
        super().validate()
        _check_sampling(self)

    def check(self, env: Environment) -> None:
        super().check(env)
        check_episodes_end(self, env)
        if isinstance(self.behavior, FixedPolicy):  # a target that learns may take any action
            target = self.policy if isinstance(self.policy, FixedPolicy) else Uniform()
            with naming("MonteCarloControl.behavior"):
                self.behavior.check_covers(target, env)

    def arrange(self, env: Environment) -> Environment:
        return env.starting_anywhere() if self.exploring_starts else env

    def hold(self, table: Array, example: Active) -> EpisodicWeights:
        return _episodic(self, table)

    def init(self, env: Environment, key: Array) -> MonteCarloState:
        return _unvisited(self, env, super().init(env, key))

    @property
    def acting(self) -> Policy:
        # The loop calls `act` only for an episode's first action.
        return Uniform() if self.exploring_starts else super().acting

    def learn_and_act(
        self, env: Environment, state: MonteCarloState, key: Array, step: Transition
    ) -> tuple[MonteCarloState, Decision]:
        # Q(S, A) ← Q(S, A) + α(WG − Q(S, A)), once the episode has ended
        state, counts = state.noting_visit(step, step.action)
        state, alpha = self.visit(state, step, counts)
        weights = state.weights.toward_return(step.memo, step.action, alpha, counts=counts)
        state, under_way = state._replace(weights=weights), self.unchecked(exploring_starts=False)
        following = under_way.act(env, state, key, step.next_observation, step.next_clock)
        there = following.memo

        # G = R + γG′ and W = ρ′W′, where the mean of Q(S′, ·) stands for G′ at a cut-off
        target = self.target_probabilities(env, state, step, there)
        rest = step.discount * kernels.expected_value(there.values, target)
        reward = step.reward + jnp.where(step.truncated, rest, 0)
        chance = jnp.where(step.last, 1, following.probability)
        ratio = self.behavior and jnp.asarray(target)[following.action] / chance
        weights, there = weights.extend_returns(reward, step.discount, step.last, there, ratio)
        return state._replace(weights=weights), following._replace(memo=there)


def _is_weighted(agent: MonteCarlo | MonteCarloControl) -> bool:
    return agent.behavior is not None and agent.sampling == "weighted"


def _check_sampling(agent: MonteCarlo | MonteCarloControl) -> None:
    averages = isinstance(agent.features, Tabular) and isinstance(agent.alpha, SampleAverage)
    if _is_weighted(agent) and not averages:
        cause = "'weighted' is an average in a table; with alpha or features, use 'ordinary'"
        raise agent.error("sampling", cause)


def _episodic(agent: MonteCarlo | MonteCarloControl, table: Array) -> EpisodicWeights:
    off_policy = agent.behavior is not None
    return EpisodicWeights.start(table, off_policy=off_policy, weighted=_is_weighted(agent))


def _unvisited(
    agent: MonteCarlo | MonteCarloControl, env: Environment, state: LinearState
) -> MonteCarloState:
    space, columns = env.observation_space, 1 if agent.predicts else env.num_actions
    if agent.visits == "every" or not isinstance(space, Discrete):  # no continuous state recurs
        return MonteCarloState(*state, last_visited=None)
    return MonteCarloState(*state, last_visited=jnp.full((space.size, columns), -1, jnp.int32))
