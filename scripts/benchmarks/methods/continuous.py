"""Gaussian policy gradients on LQR: in one dimension with monomials, and in two with 2,312 tiles.

What is learned is the mean reward of a step.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl_tab as rl
from scripts.benchmarks.methods import Job

RUNS, EPISODE, GAMMA, NOISE, LAMBDA = 128, 10, 0.9, 0.1, 0.8
ALPHA, CRITIC_ALPHA, FIRST_STD = 5e-6, 5e-5, 0.25
SMALL = rl.envs.LQR(dynamics=0.5), rl.features.Monomials(2)
LARGE = rl.envs.LQR(dynamics=0.5 * np.eye(2)), rl.features.TileCoding(8, 16, low=-4, high=4)


def read(table, x):
    return table[x.indices].sum(0) if x.vector is None else x.vector @ table


def add(table, x, amounts):
    if x.vector is None:
        return table.at[x.indices].add(amounts)
    return table + jnp.outer(x.vector, amounts)


def interact(env, theta, state, x, key):
    """Gives the score, the reward and the next state."""
    act_key, step_key = jax.random.split(key)
    mean, log_std = jnp.split(read(theta, x), 2)
    std, deviation = FIRST_STD * jnp.exp(log_std), jax.random.normal(act_key, mean.shape)
    action = mean + std * deviation
    following = jnp.dot(env.dynamics, state) + action
    following += NOISE * jax.random.normal(step_key, state.shape)
    score = jnp.concatenate([deviation / std, deviation**2 - 1])
    return score, -state @ state - action @ action, following


def actor_critic(env, encode, weights, start, keys):
    def step(now, key):
        theta, w, z_theta, z_w, importance, state, x = now
        score, reward, following = interact(env, theta, state, x, key)
        next_x = encode(following)
        error = reward + GAMMA * read(w, next_x) - read(w, x)
        z_theta = add(GAMMA * LAMBDA * z_theta, x, importance * score)
        z_w = add(GAMMA * LAMBDA * z_w, x, jnp.ones(1))
        theta, w = theta + ALPHA * error * z_theta, w + CRITIC_ALPHA * error * z_w
        return (theta, w, z_theta, z_w, GAMMA * importance, following, next_x), reward

    first = *weights, *map(jnp.zeros_like, weights), 1.0, start, encode(start)
    last, rewards = jax.lax.scan(step, first, keys)
    return last[:2], rewards.mean()


def reinforce(env, encode, weights, start, keys):
    """It stores the episode, whose fixed length it knows, and then goes back over it."""
    theta, w = weights

    def step(state, key):
        x = encode(state)
        score, reward, following = interact(env, theta, state, x, key)
        return following, (x, score, reward)

    def update(now, stored):
        (actor, critic, total), (x, score, reward, importance) = now, stored
        total = reward + GAMMA * total
        error = total - read(w, x)
        actor = add(actor, x, ALPHA * importance * error * score)
        return (actor, add(critic, x, CRITIC_ALPHA * error), total), None

    end, episode = jax.lax.scan(step, start, keys)
    stored = *episode, GAMMA ** jnp.arange(EPISODE)
    last, _ = jax.lax.scan(update, (theta, w, read(w, encode(end))), stored, reverse=True)
    return last[:2], episode[2].mean()


def plain(rule, env, features, steps, key):
    size, dimensions = features.size(env), len(env.action_space.low)

    def episode(weights, key):
        start_key, key = jax.random.split(key)
        start, keys = jax.random.normal(start_key, (dimensions,)), jax.random.split(key, EPISODE)
        return rule(env, partial(features.encode, env), weights, start, keys)

    first = jnp.zeros((size, 2 * dimensions)), jnp.zeros((size, 1))
    return jax.lax.scan(episode, first, jax.random.split(key, steps // EPISODE))[1].mean()


def jobs(make, rule, sizes, is_large):
    """`sizes` has, for each task, the steps and how many times as many runs ours has."""
    (env, features), (steps, more_runs) = LARGE if is_large else SMALL, sizes[is_large]
    agent = make(alpha=ALPHA, critic_alpha=CRITIC_ALPHA, features=features, initial_std=FIRST_STD)
    study = rl.Study(env, agent, seeds=more_runs * RUNS, steps=steps, bins=1)
    batched = jax.jit(jax.vmap(partial(plain, rule, env, features, steps)))
    keys = jax.random.split(jax.random.key(0), RUNS)

    def ours():
        return study.run(workers=1, progress=False).data.reward.values.mean()

    return (
        Job(ours, study.runs * steps),
        Job(lambda: batched(keys).mean().block_until_ready(), RUNS * steps),
    )


CASES = {
    "GaussianActorCritic": partial(
        jobs,
        partial(rl.agents.GaussianActorCritic, lam=LAMBDA),
        actor_critic,
        [(10_000, 8), (200, 20)],
    ),
    "GaussianReinforce": partial(
        jobs, rl.agents.GaussianReinforce, reinforce, [(10_000, 8), (1000, 4)]
    ),
}
