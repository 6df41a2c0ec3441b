"""The tracking task with its 20 dense features, and a table for a random walk of 1,000 states.

What is learned is the mean step size. The plain forms index the table wherever the rule is
evidently sparse: that is all of IDBD, and all of Autostep but its division.
"""

from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp

import jaxrl_tab as rl
from scripts.benchmarks.methods import Job

RUNS, ALPHA, THETA, TAU, LAM = 128, 0.05, 0.01, 1e4, 0.9
INPUTS, RELEVANT, PERIOD = 20, 5, 20
STATES, JUMP = 1000, 100


def idbd(m, at, x, error, decay):
    alpha = m.alpha[at] * jnp.exp(THETA * error * x * m.h[at])
    m.alpha, m.w = m.alpha.at[at].set(alpha), m.w.at[at].add(alpha * error * x)
    m.h = m.h.at[at].set(m.h[at] * jnp.maximum(1 - alpha * x**2, 0) + alpha * error * x)


def autostep(m, at, x, error, decay):
    gradient, alpha, v = error * x * m.h[at], m.alpha[at], m.v[at]
    v = jnp.maximum(abs(gradient), v + alpha * x**2 * (abs(gradient) - v) / TAU)
    alpha *= jnp.exp(THETA * gradient / jnp.where(v > 0, v, 1))
    m.alpha = m.alpha.at[at].set(alpha) / jnp.maximum(jnp.sum(alpha * x**2), 1)
    alpha = m.alpha[at]
    m.w, m.v = m.w.at[at].add(alpha * error * x), m.v.at[at].set(v)
    m.h = m.h.at[at].set(m.h[at] * (1 - alpha * x**2) + alpha * error * x)


def tidbd(m, at, x, error, decay):
    m.alpha, z = m.alpha.at[at].multiply(jnp.exp(THETA * error * x * m.h[at])), m.z.at[at].add(x)
    h = m.h.at[at].multiply(jnp.maximum(1 - m.alpha[at] * x * z[at], 0))
    m.w, m.h, m.z = m.w + m.alpha * error * z, h + m.alpha * error * z, decay * z


def track(rule, m, signs, count, key):
    input_key, flip_key = jax.random.split(key)
    x = jax.random.normal(input_key, (INPUTS,))
    rule(m, slice(None), x, signs @ x[:RELEVANT] - m.w @ x, 0.0)
    chosen = jax.random.randint(flip_key, (), 0, RELEVANT)
    return signs.at[chosen].multiply(jnp.where((count + 1) % PERIOD == 0, -1, 1))


def walk(rule, m, place, count, key):
    jump = jax.random.randint(key, (), -JUMP, JUMP)
    following = place + jump + (jump >= 0)
    ends = (following < 0) | (following >= STATES)
    error = jnp.where(ends, jnp.sign(following), m.w[following]) - m.w[place]
    rule(m, place, 1.0, error, jnp.where(ends, 0, LAM))
    return jnp.where(ends, STATES // 2, following)


def plain(rule, is_large, steps, key):
    def step(carry, inputs):
        m = SimpleNamespace(**carry[0])
        world = (walk if is_large else track)(rule, m, carry[1], *inputs)
        return (vars(m), world), None

    zeros = jnp.zeros(STATES if is_large else INPUTS)
    start = dict.fromkeys("whvz", zeros) | {"alpha": zeros + ALPHA}
    world = jnp.int32(STATES // 2) if is_large else jnp.ones(RELEVANT)
    inputs = jnp.arange(steps), jax.random.split(key, steps)
    return jax.lax.scan(step, (start, world), inputs)[0][0]["alpha"].mean()


def jobs(cls, rule, plain_steps, is_large):
    env = rl.envs.RandomWalk(STATES, left_reward=-1, jump=JUMP) if is_large else rl.envs.Tracking()
    steps, runs = (20_000, 2 * RUNS) if is_large else (3000, 4 * RUNS)
    agent, plain_steps = cls(initial_alpha=ALPHA), plain_steps if is_large else steps
    study = rl.Study(env, agent, seeds=runs, steps=steps, bins=1, metrics=["step_sizes"])
    batched = jax.jit(jax.vmap(partial(plain, rule, is_large, plain_steps)))
    keys = jax.random.split(jax.random.key(0), RUNS)
    return (
        Job(lambda: study.run(workers=1, progress=False).data.step_sizes.mean(), runs * steps),
        Job(lambda: batched(keys).mean().block_until_ready(), RUNS * plain_steps),
    )


CASES = {
    "IDBD": partial(jobs, rl.agents.IDBD, idbd, 4000),
    "Autostep": partial(jobs, rl.agents.Autostep, autostep, 2000),
    "TIDBD": partial(jobs, rl.agents.TIDBD, tidbd, 1000),
}
