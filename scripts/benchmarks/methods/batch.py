"""Batch methods: gather a log on a chain by the uniform policy, and fit it a fixed number of times.

The small task is the 20-state chain with five powers of the state. The large one has 64 states and
a table. A step's cost includes its share of the fit. What was learned is the left end's value.
LSTD and the estimators are timed as functions of gathered logs, on tables of 20 and 256 states.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl_tab as rl
from scripts.benchmarks.methods import Job

STEPS, EPISODE, GAMMA, RIDGE = 4096, 16, 0.9, 1e-6
SAMPLING = {  # whether it is weighted, and whether per decision
    "Ordinary importance sampling": (False, False),
    "Weighted importance sampling": (True, False),
    "Per-decision importance sampling": (False, True),
    "Weighted per-decision importance sampling": (True, True),
}


def plain_log(key, states):
    def step(state, key):
        choice, slip = jax.random.uniform(key, (2,))
        action = (choice < 0.5).astype(jnp.int32)
        move = jnp.where(slip < 0.1, 1 - 2 * action, 2 * action - 1)
        following = jnp.clip(state + move, 0, states - 1)
        return following, (state, action, ((state == 0) | (state == states - 1)) * 1.0, following)

    first_key, key = jax.random.split(key)
    first = jax.random.randint(first_key, (), 0, states)
    return jax.lax.scan(step, first, jax.random.split(key, STEPS))[1]


def plain_dense(method, iterations, states, key):
    state, action, reward, following = plain_log(key, states)
    powers = ((jnp.arange(states)[:, None] + 0.5) / states) ** jnp.arange(5)
    x, next_x = powers[state], powers[following]

    def in_blocks(x, action):
        return (jax.nn.one_hot(action, 2)[:, :, None] * x[:, None]).reshape(STEPS, -1)

    phi, ridge = in_blocks(x, action), RIDGE * jnp.eye(10)
    factors = jax.scipy.linalg.lu_factor(phi.T @ phi + ridge)

    def iterate(w, _):
        values = next_x @ w.reshape(2, -1).T
        if method is rl.agents.LSPI:
            a = phi.T @ (phi - GAMMA * in_blocks(next_x, values.argmax(1)))
            return jnp.linalg.solve(a + ridge, phi.T @ reward), None
        return jax.scipy.linalg.lu_solve(factors, phi.T @ (reward + GAMMA * values.max(1))), None

    return (
        jax.lax.scan(iterate, jnp.zeros(10), length=iterations)[0].reshape(2, -1) @ powers[0]
    ).max()


def plain_table(method, iterations, states, key):
    state, action, reward, following = plain_log(key, states)
    pair, zeros = 2 * state + action, jnp.zeros(2 * states)
    counts, paid = zeros.at[pair].add(1) + RIDGE, zeros.at[pair].add(reward)

    def iterate(w, _):
        values = w.reshape(-1, 2)[following]
        if method is rl.agents.LSPI:
            a = jnp.diag(counts).at[pair, 2 * following + values.argmax(1)].add(-GAMMA)
            return jnp.linalg.solve(a, paid), None
        return zeros.at[pair].add(reward + GAMMA * values.max(1)) / counts, None

    return jax.lax.scan(iterate, zeros, length=iterations)[0][:2].max()


def jobs(method, iterations, seeds, is_large):
    states, features = (64, rl.features.Tabular()) if is_large else (20, rl.features.Polynomial(4))
    agent = method(features, period=STEPS, capacity=STEPS, iterations=iterations, tolerance=0)
    env = rl.envs.ChainWalk(states)
    study = rl.Study(env, agent, seeds=seeds, steps=STEPS, bins=1, metrics=[], keep=["weights"])
    at_left_end = np.asarray(rl.features.as_vector(features.encode(env, 0), features.size(env)))

    def ours():
        return (at_left_end @ study.run(workers=1).data.weights.values).max(-1).mean()

    one_run = functools.partial(
        plain_table if is_large else plain_dense, method, iterations, states
    )
    plain, keys = jax.jit(jax.vmap(one_run)), jax.random.split(jax.random.key(0), seeds // 8)
    return (
        Job(ours, seeds * STEPS),
        Job(lambda: plain(keys).mean(), len(keys) * STEPS),
    )


def plain_lstd(states, log):
    a = (RIDGE * jnp.eye(states)).at[log.observation, log.observation].add(1)
    a = a.at[log.observation, log.next_observation].add(-log.discount)
    return jnp.linalg.solve(a, jnp.zeros(states).at[log.observation].add(log.reward))[0]


def plain_estimate(name, policy, q, log):
    """Every episode here has the same length, so the log folds into a table."""
    columns = log.observation, log.action, log.reward, log.probability
    state, action, reward, chance = (column.reshape(-1, EPISODE) for column in columns)
    w, discounts = jnp.cumprod(policy[state, action] / chance, 1), GAMMA ** jnp.arange(EPISODE)
    if name == "Doubly robust":
        earlier = jnp.roll(w, 1, 1).at[:, 0].set(1)
        terms = w * (reward - q[state, action]) + earlier * (policy * q).sum(1)[state]
        return (terms @ discounts).mean()
    weighted, per_decision = SAMPLING[name]
    w = w if per_decision else w[:, -1:]
    return (w / (w.mean(0) if weighted else 1) * reward @ discounts).mean()


def function_jobs(name, is_large):
    """Functions of logs that are already gathered. Both forms run on XLA."""
    states = 256 if is_large else 20
    env, uniform = rl.envs.ChainWalk(states, max_episode_steps=EPISODE), rl.policies.Uniform()
    keys = jax.random.split(jax.random.key(0), 256)
    logs = jax.vmap(lambda key: rl.collect(env, uniform, key, steps=STEPS))(keys)
    policy, q = np.tile([0.6, 0.4], (states, 1)), np.ones((states, 2))
    calls = 1 if name == "LSTD" and is_large else 20  # one is too brief for the processor's clock

    def ours(log):
        if name == "LSTD":
            return rl.offline.lstd(env, rl.features.Tabular(), log).weights[0]
        if name == "Doubly robust":
            return rl.offline.doubly_robust(env, policy, log, q).value
        options = dict(zip(("weighted", "per_decision"), SAMPLING[name], strict=True))
        return rl.offline.importance_sampling(env, policy, log, **options).value

    def plain(log):
        if name == "LSTD":
            return plain_lstd(states, log)
        return plain_estimate(name, jnp.asarray(policy), jnp.asarray(q), log)

    def job(function):
        compiled = jax.jit(jax.vmap(function))
        return Job(
            lambda: np.mean([compiled(logs).block_until_ready() for _ in range(calls)]),
            calls * len(keys) * STEPS,
        )

    return job(ours), job(plain)


CASES = {
    "LSPI, 6 iterations": functools.partial(jobs, rl.agents.LSPI, 6, 512),
    "Fitted Q iteration, 30 iterations": functools.partial(
        jobs, rl.agents.FittedQIteration, 30, 256
    ),
}
CASES |= {
    name: functools.partial(function_jobs, name) for name in ("LSTD", *SAMPLING, "Doubly robust")
}
