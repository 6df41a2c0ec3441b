"""Saying what is wrong with a user's component, before a study trips over it."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab.checking import signatures
from jaxrl_tab.checking.pairing import checking_once, traced_shapes
from jaxrl_tab.core import fields
from jaxrl_tab.core.blame import blaming, expect
from jaxrl_tab.core.component import has_sweep
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.model_checks import check_numbers
from jaxrl_tab.core.protocols import (
    Agent,
    Clock,
    Decision,
    Environment,
    Transition,
    action_box,
    changes_with_time,
    model_or_none,
    weights_array,
)
from jaxrl_tab.core.spaces import NO_BOUND, Box, Discrete, Space
from jaxrl_tab.core.tracing import afresh
from jaxrl_tab.envs import FiniteMDP
from jaxrl_tab.envs.switching import tasks_of
from jaxrl_tab.features import Active, Features
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.interaction import Interaction
from jaxrl_tab.loop.task import Task
from jaxrl_tab.metrics.configurable import ConfigurableMetric, settings_of
from jaxrl_tab.metrics.metric import Metric, blaming_metric
from jaxrl_tab.metrics.names import resolve
from jaxrl_tab.policies import Uniform

_RUNS, _STEPS = 4, 250


def check(component: Any, env: Environment | None = None, agent: Agent | None = None) -> None:
    """Look for faults in an environment, an agent, features or a metric that you have written.

    Each method is traced, as it is before any study. Then four short runs are played, which finds
    what tracing cannot, such as an illegal action or a step that the model rules out.

    Args:
        component: What to check, with no sweep.
        env: The task to try an agent, features or a metric in. By default it is a small discrete
            one with illegal actions, terminations and cut-offs. Its actions are continuous for an
            agent that takes no others.
        agent: The agent that a metric is to measure, or that is to play an environment. By default
            actions are taken at random.

    Raises:
        ConfigError: For the first fault. It names the class, the method and the cause.

    Examples:
        >>> import jaxrl_tab as rl
        >>> class Unfinished(rl.Agent):
        ...     pass
        >>> rl.check(Unfinished())
        Traceback (most recent call last):
        jaxrl_tab.core.errors.ConfigError: Unfinished.init: is not written
    """
    if isinstance(component, type):
        raise ConfigError(f"component: needs an instance: write {component.__name__}()")
    features = getattr(component, "features", None)
    metrics: tuple[Metric, ...] = ()
    if isinstance(component, Environment):
        env = component
    elif isinstance(component, Agent):
        agent = component
    elif isinstance(component, Features):
        features = component
    elif callable(component) or isinstance(component, Metric | ConfigurableMetric):
        expect(agent is not None, "agent: is needed to try a metric on")
        metrics = resolve({"metric": component} if callable(component) else [component])
    else:
        kinds = "an Environment, an Agent, Features, a Metric or a function"
        raise ConfigError(f"component: must be {kinds}; got {component!r:.60}")
    features = features if isinstance(features, Features) else None
    agent = _Wanderer() if agent is None else agent
    if env is None:
        is_continuous = getattr(agent, "action_spaces", None) == (Box,)
        env = _small_continuous_task() if is_continuous else _small_task()
    expect(isinstance(env, Environment), f"env: must be an Environment; got {env!r:.60}")
    expect(isinstance(agent, Agent), f"agent: must be an Agent; got {agent!r:.60}")
    expect(
        not any(map(has_sweep, (env, agent, features))), "check takes one setting, with no sweep"
    )
    with checking_once(), afresh((env, agent, features, metrics)):
        for task in tasks_of(env):  # a short run would not reach a switch
            _check_play(_traced_task(task, agent, features, metrics), features)


def _traced_task(
    env: Environment, agent: Agent, features: Features | None, metrics: tuple[Metric, ...]
) -> Task:
    ready, env_state, state, step = traced_shapes(env, agent)
    if features is not None and features is not getattr(agent, "features", None):
        signatures.check_fields(features)
        signatures.check_features(features, ready, step.observation)
    if type(agent).values is Agent.values and (agent.predicts or not action_box(env)):
        raise agent.error("values", "is not written")
    if agent.predicts:
        with blaming(agent, "target_policy"):
            agent.target_policy()
    task = Task(env, agent, Budget.of(_STEPS, None, 1), metrics)
    for metric in (m for m in metrics if not settings_of(m)):
        with blaming(metric.name, "solve"):
            reference = metric.solve and metric.solve(env.draw(jax.random.key(0)), agent)
        given = (agent, state) if metric.at_bin_end else (env_state, step)
        with blaming_metric(metric):
            read: Any = metric.at_bin_end or metric.each_step
            signatures.traced(read, ready, *given, reference)
    return task.solved()


def _check_play(task: Task, features: Features | None) -> None:
    def play(task: Task, key: Array) -> tuple[Any, ...]:
        loop = Interaction(task, key)
        carry, steps = loop.scan(loop.start(), _STEPS)
        env, active = loop.env, None
        if features is not None:
            drawn = features.draw(env, jax.random.clone(key))
            active = jax.vmap(lambda at: features.encode(env, at, drawn))(steps.next_observation)
        legal = jax.vmap(lambda t: env.at_step(t.clock.step).legal_actions(t.observation))(steps)
        model = None if changes_with_time(env) else model_or_none(env)
        weights = weights_array(task.agent, carry.agent_state)
        return steps, legal, model, active, weights, loop.finish(carry)[0]

    keys = jax.random.split(jax.random.key(0), _RUNS)
    with jax.debug_nans(False):  # a curve is NaN where no episode has ended
        played = jax.device_get(jax.jit(jax.vmap(play, (None, 0)))(task, keys))
    env, agent = task.env, task.agent
    for run in range(_RUNS):
        steps, legal, model, active, weights, curves = jax.tree.map(lambda a: a[run], played)  # noqa: B023
        check_numbers(env, model)
        with blaming(env, "legal_actions"):
            expect(legal is None or legal.any(1).all(), "allows no action in a state that goes on")
        with blaming(agent, "act"):
            if action_box(env):
                _check_continuous_actions(steps)
            else:
                _check_actions(steps, legal, env.num_actions)
        with blaming(env, "step"):
            _check_outcomes(env, steps, model)
        if features is not None:
            with blaming(features, "encode"):
                _check_active(active, features.size(env))
        with blaming(agent, "weights"):
            expect(np.isfinite(weights).all(), f"are not finite after {_STEPS} steps")
        for metric in task.metrics:
            with blaming_metric(metric):
                expect(not np.isnan(curves[metric.name]).any(), "gave NaN")


def _refuse(faults: Any, values: Any, cause: str) -> None:
    """Name the first of `values` that is at fault."""
    if np.any(faults):
        raise ConfigError(f"{cause}; got {np.asarray(values)[np.asarray(faults)][0].tolist()}")


def _check_actions(steps: Any, legal: Any, actions: int) -> None:
    action, chance = steps.action, steps.probability
    _refuse((action < 0) | (action >= actions), action, f"actions must be from 0 to {actions - 1}")
    if legal is not None:
        illegal = ~legal[np.arange(len(action)), action]
        _refuse(illegal, action, "must choose among env.legal_actions(observation)")
    if not np.isnan(chance).all():  # which is how an agent says that it cannot know them
        _refuse(~((chance > 0) & (chance < 1 + 1e-5)), chance, "a probability must be in (0, 1]")


def _check_continuous_actions(steps: Any) -> None:
    """One outside the box is no fault, as it is clipped. Nor is an answer to a faulty outcome."""
    is_sound = np.isfinite(steps.reward) & np.isfinite(steps.next_observation).reshape(
        _STEPS, -1
    ).all(1)
    count = _STEPS if is_sound.all() else is_sound.argmin() + 1
    action, density = steps.action[:count], steps.probability[:count]
    _refuse(~np.isfinite(action).all(1), action, "an action must be finite")
    _refuse(~(density >= 0), density, "a density must be at least 0")


def _check_outcomes(env: Environment, steps: Any, model: Model | None) -> None:
    space = env.observation_space
    seen = np.concatenate([steps.observation, steps.next_observation])
    if isinstance(space, Discrete):
        outside = (seen < 0) | (seen >= space.size)
    else:
        (low, high), slack = np.array(space), 1e-6 * abs(seen)
        outside = ~(np.isfinite(seen) & (low <= seen + slack) & (seen - slack <= high)).all(1)
    _refuse(outside, seen, f"it or reset gave an observation outside {space!r:.200}")
    _refuse(~np.isfinite(steps.reward), steps.reward, "a reward must be finite")
    if model is not None:
        pair = steps.observation, steps.action
        fits = (model.probability[pair] > 0) & (model.terminated[pair] == steps.terminated[:, None])
        fits &= model.next_state[pair] == steps.next_observation[:, None]
        noisy = False if model.reward_std is None else model.reward_std[pair] > 0
        fits &= noisy | np.isclose(model.reward[pair], steps.reward[:, None], 1e-4, 1e-6)
        listed = np.stack([*pair, steps.reward, steps.next_observation], axis=1)
        _refuse(~fits.any(1), listed, "model() rules out a [state, action, reward, next state]")


def _check_active(active: Active, size: int) -> None:
    if active.indices is None:
        vectors = np.asarray(active.vector)
        _refuse(~np.isfinite(vectors), vectors, "features must be finite")
        return
    indices = np.asarray(active.indices)
    _refuse((indices < 0) | (indices >= size), indices, f"indices must be from 0 to {size - 1}")
    _refuse((np.diff(np.sort(indices)) == 0).any(1), indices, "indices must be distinct")


class _Wanderer(Agent):
    """Takes legal actions at random, and learns nothing."""

    action_spaces: ClassVar[tuple[type, ...]] = (Discrete, Box)

    def init(self, env: Environment, key: Array) -> Array:
        return jnp.zeros(1)

    def act(
        self, env: Environment, state: Array, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        if box := action_box(env):  # where a side is open, it stays near 0 or the other side
            low, high = jnp.asarray(box.low, float), jnp.asarray(box.high, float)
            low = jnp.where(low > -float(NO_BOUND), low, jnp.minimum(high, 0) - 1)
            high = jnp.where(high < float(NO_BOUND), high, jnp.maximum(low, 0) + 1)
            bounds: Any = low, high
            return Uniform().sample(key, observation, Box(*bounds))
        return Uniform().decide_in(env, key, observation, clock)

    def learn(self, env: Environment, state: Array, key: Array, step: Transition) -> Array:
        return state

    def values(self, env: Environment, state: Array, observation: Array) -> Array:
        return jnp.zeros(() if action_box(env) else env.num_actions)

    def weights(self, state: Array) -> Array:
        return state


class _Dials(Environment):
    """`_small_task` with continuous actions: the first dial chooses, and the second only costs."""

    task: Environment = fields.part(fields.MISSING, Environment)

    @property
    def observation_space(self) -> Space:
        return self.task.observation_space

    @property
    def action_space(self) -> Box:
        return Box((-1.0, -1.0), (1.0, 1.0))

    def prepare(self) -> _Dials:
        return self.unchecked(task=self.task.prepare())

    def reset(self, key: Array) -> tuple[Array, Any]:
        return self.task.reset(key)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Array, Any, Array, Array]:
        choice = jnp.round(action[0] + 1).astype(jnp.int32)
        observation, state, reward, terminated = self.task.step(key, state, choice)
        return observation, state, reward - action[1] ** 2, terminated


def _small_continuous_task() -> _Dials:
    return _Dials(_small_task().replace(legal=None), gamma=0.9, max_episode_steps=10)


def _small_task() -> FiniteMDP:
    rng, shape = np.random.default_rng(0), (12, 3, 12)
    return FiniteMDP(
        probability=rng.dirichlet(np.ones(12), shape[:2]),
        reward=rng.normal(size=shape),
        terminated=rng.random(shape) < 0.1,
        legal=np.arange(12)[:, None] % 4 != np.arange(3),
        gamma=0.9,
        max_episode_steps=10,
    )
