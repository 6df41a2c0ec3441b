"""The explorers on a river of 6 states and one of 48, in episodes of 20 steps.

What was learned is the mean return. The plain forms know that all episodes are equally long, so
they scan over episodes and over steps, with no reset and no branch.
"""

import functools

import jax
import jax.numpy as jnp

import jaxrl_tab as rl
from scripts.benchmarks.methods import Job

H, NOISE = 20, 0.3


def backwards(backup, states, by_stage=None):
    def stage(values, given):
        action_values = backup(values, given)
        return action_values.max(1), action_values

    return jax.lax.scan(stage, jnp.zeros(states), by_stage, length=H, reverse=True)[1]


def psrl(key, q, counts, rewards):
    move_key, reward_key = jax.random.split(key)
    chances = jax.random.dirichlet(move_key, counts + 1 / len(counts))
    evidence = counts.sum(-1) + NOISE**2
    reward = rewards / evidence
    reward += NOISE / jnp.sqrt(evidence) * jax.random.normal(reward_key, reward.shape)
    return backwards(lambda values, _: reward + chances @ values, len(counts))


def ucbvi(key, q, counts, rewards):
    n = counts.sum(-1)

    def backup(values, old):
        hope = (rewards + counts @ values) / n + 1 / jnp.sqrt(n)
        return jnp.where(n > 0, jnp.minimum(old, hope), H)

    return backwards(backup, len(counts), q)


def rlsvi(key, q, counts, rewards):
    evidence = counts.sum(-1) + NOISE**2
    noise = NOISE / jnp.sqrt(evidence) * jax.random.normal(key, q.shape)
    return backwards(lambda v, drawn: (rewards + counts @ v) / evidence + drawn, len(counts), noise)


def count(q, counts, rewards, h, s, a, r, s2):
    return q, counts.at[s, a, s2].add(1), rewards.at[s, a].add(r)


def hoeffding(q, visits, h, s, a, r, s2):
    n = visits[h, s, a] + 1
    ahead = jnp.where(h + 1 < H, jnp.minimum(H, q[h + 1, s2].max()), 0)
    change = (H + 1) / (H + n) * (r + ahead + 1 / jnp.sqrt(n) - q[h, s, a])
    return q.at[h, s, a].add(change), visits.at[h, s, a].set(n)


def plain(env, plan, runs, episodes):
    model, states = env.model(), env.states

    def step(carry, given):
        (tables, s), (h, key) = carry, given
        tie_key, move_key = jax.random.split(key)
        values = tables[0][h, s]
        a = jax.random.categorical(tie_key, jnp.where(values == values.max(), 0, -jnp.inf))
        outcome = s, a, jax.random.categorical(move_key, jnp.log(model.probability[s, a]))
        r, s2 = model.reward[outcome], model.next_state[outcome]
        return ((count if plan else hoeffding)(*tables, h, s, a, r, s2), s2), r

    def episode(tables, key):
        plan_key, step_key = jax.random.split(key)
        if plan:
            tables = plan(plan_key, *tables), *tables[1:]
        steps = jnp.arange(H), jax.random.split(step_key, H)
        (tables, _), rewards = jax.lax.scan(step, (tables, jnp.int32(0)), steps)
        return tables, rewards.sum()

    def run(key):
        q = jnp.full((H, states, 2), float(H))
        rest = (jnp.zeros((states, 2, states)), jnp.zeros((states, 2))) if plan else (0 * q,)
        return jax.lax.scan(episode, (q, *rest), jax.random.split(key, episodes))[1].mean()

    sweep, keys = jax.jit(jax.vmap(run)), jax.random.split(jax.random.key(0), runs)
    return Job(lambda: sweep(keys).mean(), runs * episodes * H)


def ours(env, agent, runs, episodes):
    study = rl.Study(env, agent, seeds=runs, steps=episodes * H, bins=1, metrics=[])
    return Job(lambda: H * study.run(progress=False).data.reward.mean(), runs * episodes * H)


def jobs(agent, plan, small, large, is_large):
    """`small` and `large` are our runs, the plain form's runs, and the episodes of each."""
    our_runs, plain_runs, episodes = large if is_large else small
    env = rl.envs.RiverSwim(states=48 if is_large else 6)
    return ours(env, agent, our_runs, episodes), plain(env, plan, plain_runs, episodes)


CASES = {
    type(agent).__name__: functools.partial(jobs, agent, *rest)
    for agent, *rest in (
        (rl.agents.PSRL(), psrl, (224, 16, 200), (80, 8, 10)),
        (rl.agents.UCBVI(), ucbvi, (768, 64, 200), (192, 48, 100)),
        (rl.agents.RLSVI(), rlsvi, (384, 32, 200), (128, 32, 100)),
        (rl.agents.HoeffdingQLearning(), None, (3072, 64, 200), (3072, 64, 200)),
    )
}
