"""Further tasks, and tiles that wrap, under Q-learning. What is learned is the reward per step.

A large case has finer tiles, or more states. A task of one size has eight times the runs instead.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

import jaxrl_tab as rl
from scripts.benchmarks.methods import Job

ALPHA, EPSILON, TILINGS = 0.1, 0.1, 8


def plain(env, features, runs, steps):
    """The same task and features, which are plain JAX already, under the textbook's loop."""
    size, env = features.size(env), env.prepare()
    drawn, limit = features.draw(env, None), env.max_episode_steps or steps

    def step(carry, key):
        w, x, state, age, total = carry
        act_key, step_key, reset_key = jax.random.split(key, 3)
        (explore, pick), q = jax.random.uniform(act_key, (2,)), w[x].sum(0)
        ranks = ((q == q.max()) | (explore < EPSILON)).cumsum()
        a = (ranks <= pick * ranks[-1]).sum()
        seen, state, r, ended = env.step(step_key, state, a)
        x2 = features.encode(env, seen, drawn).indices
        delta = r + env.gamma * ~ended * w[x2].sum(0).max() - q[a]
        w, last = w.at[x, a].add(ALPHA / len(x) * delta), ended | (age + 1 == limit)
        following = jax.tree.map(partial(jnp.where, last), begin(reset_key), (x2, state, age + 1))
        return (w, *following, total + r), None

    def begin(key):
        seen, state = env.reset(key)
        return features.encode(env, seen, drawn).indices, state, 0

    def run(key):
        first, rest = jax.random.split(key)
        carry = jnp.zeros((size, env.num_actions)), *begin(first), 0.0
        return jax.lax.scan(step, carry, jax.random.split(rest, steps))[0][-1] / steps

    sweep, keys = jax.jit(jax.vmap(run)), jax.random.split(jax.random.key(0), runs)
    return Job(lambda: np.mean(np.asarray(sweep(keys))), runs * steps)


def jobs(env, features, runs, steps):
    agent = rl.agents.QLearning(features=features, alpha=rl.schedules.PerFeature(ALPHA))
    study = rl.Study(env, agent, seeds=runs, steps=steps, bins=1, metrics=[])
    ours = Job(lambda: study.run(workers=1, progress=False).data.reward.mean(), runs * steps)
    return ours, plain(env, features, runs // 8, steps)


def of_one_size(env, features, is_large):
    return jobs(env, features, *((4096, 2500) if is_large else (512, 20_000)))


def puddle(tiles, is_large):
    return jobs(rl.envs.PuddleWorld(), tiles.replace(tiles=32 if is_large else 5), 256, 10_000)


def forest(is_large):
    """pymdptoolbox's example, from sparse matrices."""
    ages = np.arange(4900 if is_large else 49)

    def leading_to(following):
        return sparse.csr_array((np.ones(len(ages)), (ages, following)), shape=(len(ages),) * 2)

    cut, reward = leading_to(0 * ages), np.stack([0 * ages, ages > 0], 1)
    reward[-1] = 4, 2
    wait = 0.1 * cut + 0.9 * leading_to(np.minimum(ages + 1, ages[-1]))
    return jobs(rl.envs.from_mdptoolbox([wait, cut], reward), rl.features.Tabular(), 512, 20_000)


CASES = {
    "FourRooms": partial(of_one_size, rl.envs.FourRooms(), rl.features.Tabular()),
    "ShortCorridor": partial(of_one_size, rl.envs.ShortCorridor(), rl.features.StateAggregation(1)),
    "from_mdptoolbox": forest,
    "PuddleWorld": partial(puddle, rl.features.TileCoding(TILINGS)),
    "PuddleWorld, wrapped": partial(puddle, rl.features.TileCoding(TILINGS, wrap=True)),
    "PuddleWorld, hashed and wrapped": partial(
        puddle, rl.features.HashedTileCoding(TILINGS, wrap=True)
    ),
}
