"""Whatever a user does with a trace, a large table gives what the textbook's arrays give."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.features import Active, TileCoding
from jaxrl_tab.kernels import accumulating_trace, replacing_trace
from jaxrl_tab.weights import DenseTraces, Weights
from jaxrl_tab.weights.lazy_traces import LazyTraces
from tests.support import KEY, final_weights

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

SIZE, STEPS = 300, 100
WALK = rl.envs.RandomWalk(states=19, left_reward=-1)


class MarksLate(rl.agents.TDLambda):
    def learn_and_act(self, env, state, key, step):
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        error = step.reward + step.discount * following.memo.value() - step.memo.value()
        state, alpha = self.mark(state, step)
        return self.follow(state, alpha * error, rl.agents.trace_decay(step, self.lam), following)


def test_td_lambda_may_mark_after_it_acts():
    options = {"features": TileCoding(32, 8), "lam": 0.8}
    found = rl.run(WALK, MarksLate(**options), KEY, steps=500).agent_state.weights
    assert isinstance(found, LazyTraces)
    expected = final_weights(WALK, rl.agents.TDLambda(**options), steps=500)
    assert abs(expected).max() > 1e-3
    np.testing.assert_allclose(found.table[:, 0], expected, atol=1e-7)


class Arrays:
    """The operations as the manual states them, in NumPy. A reading is its features."""

    def __init__(self):
        self.w, self.z = np.zeros(SIZE), np.zeros(SIZE)

    def read(self, time):
        return np.isin(np.arange(SIZE), indices(time)).astype(float)

    def for_active(self, x, by_feature):
        return by_feature

    def mark(self, x, rule, size):
        self.z = np.asarray(rule(self.z, size * x), float)

    def nudge(self, x, amount):
        self.w = self.w + amount * x

    def shrink(self, factor, shift):
        self.w = factor * self.w + shift

    def clear(self, x):
        self.z = self.z * (1 - x)

    def follow(self, x, change, decay, kept=None):
        self.w, self.z = (kept or 1) * self.w + change * self.z, decay * self.z
        return x, self.w @ x

    def trace(self, x):
        return self.z @ x

    def repeat(self, times, work):
        for _ in range(times):
            work(self)


class Traced:
    def __init__(self, weights):
        self.weights = weights

    def read(self, time):
        return self.weights.read(Active(indices(time)))

    def for_active(self, reading, by_feature):
        return jnp.asarray(by_feature)[reading.active.indices]

    def mark(self, reading, rule, size):
        self.weights = self.weights.mark(reading, 0, rule, size)

    def nudge(self, reading, amount):
        self.weights = self.weights.nudged(reading, 0, amount)

    def shrink(self, factor, shift):
        self.weights = self.weights.scaled(factor).moved(jnp.full((SIZE, 1), shift))

    def clear(self, reading):
        self.weights, _ = self.weights.cleared(reading)

    def follow(self, reading, change, decay, kept=None):
        self.weights, reading = self.weights.follow(change, decay, reading, kept)
        return reading, reading.value()

    def trace(self, reading):
        return self.weights.trace(reading, 0)

    def repeat(self, times, work):
        def once(_, weights):
            work(inner := Traced(weights))
            return inner.weights

        self.weights = jax.lax.fori_loop(0, times, once, self.weights)


def indices(time):
    return (time + np.arange(3)) % 7  # each overlaps the next


def with_old_readings(on, here, time, lam):
    there = on.read(time + 1)
    on.mark(here, accumulating_trace, 1.0)
    on.mark(there, replacing_trace, 0.5)
    _, value = on.follow(here, 0.05 * (1 - 0.1 * on.trace(there)), lam)
    on.nudge(there, -0.1 * value)
    return there


def following_many_times(on, here, time, lam):
    _, value = on.follow(here, 0.01, 1.0)
    on.mark(here, accumulating_trace, 1 - value)
    on.repeat(3, lambda inner: inner.follow(here, 0.01, lam))
    on.clear(on.read(time + 2))
    return on.follow(on.read(time + 1), 0.02, lam)[0]


def changing_every_row(on, here, time, lam):
    on.mark(here, lambda z, x: lam * z + x, 1.0)
    on.shrink(0.9, 0.01)
    on.mark(here, lambda z, x: z + x * (1 - lam * z), 0.5)
    return on.follow(on.read(time + 1), 0.05, 1.0, kept=0.95)[0]


def with_a_step_size_for_each_feature(on, here, time, lam):
    sizes = np.linspace(0.5, 30, SIZE)
    on.mark(here, accumulating_trace, on.for_active(here, sizes))
    on.mark(here, lambda z, x: lam * z + x, on.for_active(here, sizes))
    on.nudge(here, on.for_active(here, -0.01 * sizes))
    on.shrink(0.9, 0.01)
    return on.follow(on.read(time + 1), 0.01 * sizes, 0.5, kept=0.95)[0]


def in_numpy(script):
    expected = Arrays()
    for time in range(STEPS):
        script(expected, expected.read(time), time, 0.9)
    return expected


@pytest.mark.parametrize(
    ("script", "start"),
    [
        (with_old_readings, lambda table: rl.weights.with_traces(table, Active(indices(0)))),
        (with_a_step_size_for_each_feature, LazyTraces.start),
        (with_a_step_size_for_each_feature, lambda table: DenseTraces.start(Weights(table))),
    ],
)
def test_traces_need_no_agent(script, start):
    def step(time, weights):
        script(on := Traced(weights), on.read(time), time, 0.9)
        return on.weights

    def tables():
        last = jax.lax.fori_loop(0, STEPS, step, start(jnp.zeros((SIZE, 1))))
        return last.table[:, 0], last.trace_table[:, 0]

    expected = in_numpy(script)
    np.testing.assert_allclose(jax.jit(tables)(), [expected.w, expected.z], atol=2e-5)


def test_an_amount_for_other_features_than_the_active_ones_is_refused():
    with pytest.raises(rl.ConfigError, match=r"each of the 3 features .* got shape \[300\]"):
        Weights(jnp.zeros((SIZE, 1))).add(Active(indices(0)), 0, np.ones(SIZE))


@pytest.mark.parametrize("script", [with_old_readings, following_many_times, changing_every_row])
def test_any_calls_on_a_large_table(script):
    class Scripted(rl.Agent):
        lam: float = 0.9

        def init(self, env, key):
            return rl.weights.with_traces(jnp.zeros((SIZE, 1)), Active(indices(0)))

        def act(self, env, state, key, observation, clock):
            return rl.Decision(jnp.int32(0), jnp.ones(()), Traced(state).read(clock.step))

        def learn_and_act(self, env, state, key, step):
            memo = script(on := Traced(state), step.memo, step.clock.step, self.lam)
            return on.weights, rl.Decision(step.action, step.probability, memo)

        def weights(self, state):
            return state.table[:, 0]

    found = final_weights(rl.envs.RandomWalk(max_episode_steps=9), Scripted(), steps=STEPS)
    np.testing.assert_allclose(found, in_numpy(script).w, atol=2e-5)
