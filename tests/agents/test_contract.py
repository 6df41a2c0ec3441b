"""What every agent promises. An agent exported from `rl.agents` is covered with no further work."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.core.component import settable
from jaxrl_tab.core.listing import components
from jaxrl_tab.engines.program import program_for
from jaxrl_tab.engines.runs import Runs
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.interaction import Interaction
from jaxrl_tab.loop.task import Task
from tests.compiled import loops_in_a_step
from tests.support import KEY, random_mdp

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

SUITING_THE_TASKS = {"horizon": 4, "clip": True}  # their episodes are short, and rewards normal
AGENTS = [
    cls(**{name: value for name, value in SUITING_THE_TASKS.items() if name in settable(cls)})
    for cls in components(rl.agents).values()
    if rl.Discrete in cls.action_spaces  # the others are in test_continuous_actions.py
]
every_agent = pytest.mark.parametrize("agent", AGENTS, ids=lambda a: type(a).__name__)
TRACES = []
STATES = 263
PASS_OVER_EVERYTHING = (
    "ActiveADP",
    "PassiveADP",
    "LSTD",
    *("PSRL", "RLSVI", "UCBVI"),
    *("LinUCB", "LinearThompsonSampling", "LSPI", "FittedQIteration"),
)


class Watched(rl.Environment):
    """Notes each time that its step is traced."""

    inner: rl.Environment

    observation_space = property(lambda self: self.inner.observation_space)
    num_actions = property(lambda self: self.inner.num_actions)

    def prepare(self):
        return self.unchecked(inner=self.inner.prepare())

    def model(self):
        return self.inner.model()

    def legal_actions(self, observation):
        return self.inner.legal_actions(observation)

    def reset(self, key):
        return self.inner.reset(key)

    def step(self, key, state, action):
        TRACES.append(None)
        return self.inner.step(key, state, action)


def _illegal(env, env_state, step, reference):
    return (~env.legal_actions(step.observation)[step.action]).astype(float)


def interaction(agent, steps):
    return Interaction(
        Task(random_mdp(max_episode_steps=2), agent, Budget.of(steps, None, 1)).solved(), KEY
    )


@every_agent
def test_jit_equals_eager(agent, monkeypatch):
    # Eagerly, JAX's own samplers loop in Python over every number that they draw.
    for name in ("beta", "dirichlet"):
        monkeypatch.setattr(jax.random, name, jax.disable_jit(False)(getattr(jax.random, name)))

    def weights_after_three_steps(step):
        carry = first
        for count in range(3):
            carry, _ = step(carry, jnp.int32(count))
        return agent.weights(carry.agent_state)

    with jax.disable_jit():
        loop = interaction(agent, 3)
        first = loop.start()
        eager = weights_after_three_steps(loop.step)
    np.testing.assert_allclose(
        weights_after_three_steps(jax.jit(loop.step)), eager, rtol=1e-5, atol=1e-6
    )


@every_agent
@pytest.mark.parametrize("x64", [False, True])
def test_types_are_stable_under_strict_promotion(agent, x64):
    def start_and_step():
        loop = interaction(agent, 3)
        first = loop.start()
        values = agent.values(loop.env, first.agent_state, first.upcoming.observation)
        return first, loop.step(first, jnp.int32(0))[0], agent.weights(first.agent_state), values

    with jax.enable_x64(x64), jax.numpy_rank_promotion("raise"):
        first, second, weights, values = jax.eval_shape(start_and_step)
    described = [[(a.shape, a.dtype) for a in jax.tree.leaves(c)] for c in (first, second)]
    assert described[0] == described[1]
    assert weights.dtype == values.dtype == (np.float64 if x64 else np.float32)
    assert values.shape in ((), (3,))


def large_task(states):
    rng, shape = np.random.default_rng(0), (states, 3, 2)
    return rl.envs.FiniteMDP(
        probability=np.full(shape, 0.5),
        next_state=rng.integers(states, size=shape),
        reward=rng.normal(size=shape),
        terminated=rng.random(shape) < 0.1,
        legal=np.arange(3) != rng.integers(4, size=(states, 1)),
    )


@every_agent
def test_a_sweep_traces_once_acts_legally_spares_the_tables_and_lowers_for_cuda(agent, monkeypatch):
    numbers = {
        name: value
        for name, spec in settable(type(agent)).items()
        if not spec.static and isinstance(value := getattr(agent, name), float) and value
    }
    sweeps = {name: rl.sweep([value, value / 2]) for name, value in list(numbers.items())[:2]}
    if "alpha" in settable(type(agent)):
        sweeps["alpha"] = rl.sweep([0.01, 0.02])
    states = 37 if isinstance(agent, rl.agents.PSRL) else STATES  # its cost is their square
    env = Watched(large_task(states), gamma=rl.sweep([0.5, 0.9]), max_episode_steps=11)
    metrics = [rl.Metric("illegal", each_step=_illegal, axes=())]
    study = rl.Study(
        env, agent.replace(**sweeps), seeds=1, steps=70, bins=2, metrics=metrics, engine="fused"
    )
    TRACES.clear()
    with loops_in_a_step(monkeypatch) as lengths:
        data = study.run().data
    assert len(TRACES) == 1
    assert data.illegal.max() == 0
    assert not data.diverged.any()
    assert data.episodes.sum("step").min() >= 70 // 11

    ((name, (group, *_)),) = study.design.groups.items()
    # A long sum takes eight entries a turn.
    passes = [n for n in lengths if n % states == 0 or n == states // 8]
    assert bool(passes) == (name in PASS_OVER_EVERYTHING), passes

    run = Runs.one(group.task.solved(), seed=0)
    engine = program_for(*run.tasks, (), "xla").engine
    inputs = jax.eval_shape(lambda: next(engine.batches(run, 2, jax.devices()[0])).inputs)
    state, _ = engine.functions["start"].eval_shape(*inputs, None, np.int32(0))
    export = jax.export.export(engine.functions["advance"], platforms=["cuda"])
    assert export(*inputs, state, np.int32(0)).platforms == ("cuda",)
