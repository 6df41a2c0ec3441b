"""The value error on a task with no finite model, against Monte Carlo returns."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl_tab import compiler
from jaxrl_tab.core import fields
from jaxrl_tab.core.authorship import jit_if_built_in
from jaxrl_tab.core.blame import expect
from jaxrl_tab.core.component import is_traced, structure_of
from jaxrl_tab.core.protocols import Agent, Clock, Environment
from jaxrl_tab.metrics.configurable import BoundMethod, ConfigurableMetric
from jaxrl_tab.metrics.metric import Metric
from jaxrl_tab.metrics.references import followed_policy
from jaxrl_tab.metrics.rollouts import Player, mean_return, place_after
from jaxrl_tab.policies import FixedPolicy

_NEGLIGIBLE_DISCOUNT = 1e-4


class SampledValueError(ConfigurableMetric):
    """The metric `"sampled_value_error"`, with settings: a prediction's error, with no model.

    It is the root mean squared error over states sampled from the visits of the policy that the
    agent follows. A state's true value is taken to be the mean return of rollouts of the target
    policy. They go on through the time limit, until they terminate or the discount is below 10⁻⁴.
    The states and returns are found once for each task, and are the same for every seed.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.TD(features=rl.features.TileCoding())
        >>> metrics = [rl.SampledValueError(states=200, rollouts=20)]
        >>> study = rl.Study(rl.envs.MountainCar(gamma=0.9), agent, steps=1000, metrics=metrics)
    """

    states: int = fields.integer(500, 1, 10**6, static=True, doc="States that are sampled.")
    rollouts: int = fields.integer(100, 1, static=True, doc="Returns averaged for each state.")
    max_steps: int = fields.integer(
        10_000,
        1,
        static=True,
        doc="Steps within which a rollout must end, and within which states are sampled.",
    )

    def metric(self) -> Metric:
        measure, solve = (BoundMethod.of(self, name) for name in ("_measure", "_solve"))
        return Metric("sampled_value_error", measure, solve=solve, axes=())

    def check(self, env: Environment, agent: Agent) -> None:
        cause = f"needs a prediction agent, and {type(agent).__name__} is not one"
        expect(agent.predicts, f"{cause}; evaluation_return measures control")

    def _measure(self, env: Environment, agent: Agent, state: Any, reference: Any) -> Array:
        observations, returns = reference
        estimates = jax.vmap(lambda observation: agent.values(env, state, observation))
        return jnp.sqrt(jnp.mean((estimates(observations) - returns) ** 2))

    def _solve(self, env: Environment, agent: Agent) -> tuple[Array, Array]:
        """Some observations, and the mean return from the state behind each."""
        given = _Problem(self, env, followed_policy(agent), agent.target_policy())
        if is_traced(given):
            return _on_xla(given._replace(env=env.prepare()))
        with jax.core.eval_context(), jax.disable_jit(False), jax.debug_nans(False):
            given = jax.device_get(given._replace(env=_prepared(env)))
            try:
                observations, returns = _fused(given)
            except compiler.UnsupportedError:
                observations, returns = jax.device_get(_on_xla(given))
        cause = f"a rollout had not ended after {self.max_steps:,} steps, or its return was NaN"
        remedy = "Lower gamma, or raise max_steps in rl.SampledValueError"
        expect(np.isfinite(returns).all(), f"{cause}. {remedy}")
        return observations, returns


class _Problem(NamedTuple):
    settings: SampledValueError
    env: Environment
    followed: FixedPolicy
    target: FixedPolicy


_prepared = jit_if_built_in(lambda env: env.prepare())


@jit_if_built_in
def _on_xla(problem: _Problem) -> tuple[Array, Array]:
    numbers = jnp.arange(problem.settings.states, dtype=jnp.int32)
    return jax.vmap(functools.partial(_sample, problem))(numbers)


def _fused(problem: _Problem) -> tuple[Any, Any]:
    """Far quicker than XLA, and with the same bits on every machine."""
    count = problem.settings.states
    shapes = jax.tree.unflatten(*structure_of((problem, np.int32(0))))
    program = compiler.Program({"sample": lambda given, *_: (None, _sample(*given))}, shapes)
    inputs = problem, compiler.PerRun(np.arange(count, dtype=np.int32))
    samples = compiler.room_for(count, program.output_shapes["sample"])
    for batch in compiler.batches(program, compiler.Cpu.host(), inputs, count):
        batch.call("sample", out=compiler.rows_of(samples, batch.runs))
    return samples


def _sample(problem: _Problem, number: Array) -> tuple[Array, Array]:
    """One observation, from a walk of its own, and the mean return from there."""
    settings, env, followed, target = problem
    key = jax.random.fold_in(jax.random.key(0, impl="threefry2x32"), number)
    timing, walking, rolling = jax.random.split(key, 3)
    # The walks' lengths are spread evenly, and jittered so as not to fall in with any period.
    length = (number + jax.random.uniform(timing)) * (settings.max_steps / settings.states)
    walker = Player(env, functools.partial(_action, env, followed), env.reset, walking)
    place = place_after(walker, length.astype(jnp.int32))
    player = Player(env, functools.partial(_action, env, target), lambda _: place, rolling)
    limits = settings.rollouts, settings.max_steps
    return place[0], mean_return(player, *limits, env.gamma, _NEGLIGIBLE_DISCOUNT)


def _action(env: Environment, policy: FixedPolicy, key: Array, observation: Array) -> Array:
    return policy.decide_in(env, key, observation, Clock(jnp.int32(0), jnp.int32(0))).action
