"""The return of greedy episodes that are played apart from learning."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.blame import expect, expect_array
from jaxrl_tab.core.protocols import Agent, Clock, Environment, action_box
from jaxrl_tab.envs.bandit import DriftingBandit
from jaxrl_tab.metrics.configurable import BoundMethod, ConfigurableMetric, settings_of
from jaxrl_tab.metrics.metric import Metric
from jaxrl_tab.metrics.rollouts import Player, mean_return
from jaxrl_tab.policies import Greedy, Situation

_STEPS_WITH_NO_LIMIT = 1000


class Trial(NamedTuple):
    """What the loop gives an evaluation: the task before any agent has arranged it, and a key."""

    env: Environment
    key: Array


class EvaluationReturn(ConfigurableMetric):
    """The metric `"evaluation_return"`, with settings: the mean return of greedy episodes.

    They are played as each bin ends, in the task in force and from its own starts. The agent learns
    nothing from them, and they have their own random numbers, so the run is the same without them.
    The greedy action is the legal one with the best value, with ties broken at random, unless the
    agent has a `greedy_action` of its own.

    Examples:
        >>> import jaxrl_tab as rl
        >>> metrics = [rl.EvaluationReturn(episodes=1, max_steps=100)]
        >>> study = rl.Study(rl.envs.CliffWalking(), rl.agents.Sarsa(), steps=1000, metrics=metrics)
    """

    episodes: int = fields.integer(10, 1, static=True, doc="Episodes in each evaluation.")
    max_steps: int | None = fields.integer(
        None,
        1,
        static=True,
        doc="Steps after which one is cut off, if the task's time limit is not less. None for that "
        "limit, or 1,000 if there is none.",
    )
    discounted: bool = fields.flag(doc="Whether rewards are discounted by the task's `gamma`.")

    def metric(self) -> Metric:
        return Metric("evaluation_return", BoundMethod.of(self, "_measure"), axes=())

    def check(self, env: Environment, agent: Agent) -> None:
        name = type(agent).__name__
        if type(agent).greedy_action is Agent.greedy_action:
            expect(not agent.predicts, f"needs action values, and {name} predicts state values")
            expect(not action_box(env), f"needs {name}.greedy_action, as actions are continuous")
            expect(type(agent).values is not Agent.values, f"needs {name}.values, or greedy_action")
        has_moved = isinstance(env, DriftingBandit) and env.max_episode_steps is None
        expect(not has_moved, "would begin with the arms as they were before any drift; use regret")

    def _measure(self, env: Environment, agent: Agent, state: Any, trial: Trial) -> Array:
        def choose(key: Array, observation: Array) -> Array:
            return _greedy_action(env, agent, state, key, observation)

        task = trial.env
        limit: Any = task.max_episode_steps
        if limit is None:
            limit = self.max_steps or _STEPS_WITH_NO_LIMIT
        elif self.max_steps:
            limit = jnp.minimum(limit, self.max_steps)
        player = Player(task, choose, task.reset, trial.key)
        return mean_return(player, self.episodes, limit, task.gamma if self.discounted else 1.0)


def is_evaluation(metric: Metric) -> bool:
    """Whether `metric` takes a `Trial` for its reference."""
    return isinstance(settings_of(metric), EvaluationReturn)


def _greedy_action(
    env: Environment, agent: Agent, state: Any, key: Array, observation: Array
) -> Array:
    if (own := agent.greedy_action(env, state, key, observation)) is not None:
        if box := action_box(env):
            expect_array(f"{type(agent).__name__}.greedy_action", own, (len(box.low),), "real")
        return own
    values, legal = agent.values(env, state, observation), env.legal_actions(observation)
    expect(values.ndim, f"needs action values, and {type(agent).__name__}.values gives a scalar")
    clock = Clock(jnp.int32(0), jnp.int32(0))
    return Greedy().decide(key, Situation(observation, values, legal, clock)).action
