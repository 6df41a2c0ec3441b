"""Differential Q-learning and reward centering, on continuing tasks of 49 and 4,900 states."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl_tab as rl
from scripts.benchmarks.methods import Job

ALPHA, ETA, EPSILON, GAMMA = 0.1, 0.1, 0.1, 0.99
ACTIONS, OUTCOMES = 4, 3
RUNS, PLAIN_RUNS, STEPS = 512, 32, 20_000


def task(states):
    rng, shape = np.random.default_rng(0), (states, ACTIONS, OUTCOMES)
    chances = rng.dirichlet(np.ones(OUTCOMES), shape[:2])
    following = rng.integers(states, size=shape)
    return rl.envs.FiniteMDP(chances, rng.random(shape), following, gamma=GAMMA)


def plain(env, gamma, predicts, is_simple):
    model = env.model()
    bounds = model.probability.cumsum(-1)[..., :-1]

    def step(carry, key):
        q, average, s = carry
        explore, pick, move = jax.random.uniform(key, (3,))
        allowed = True if predicts else (q[s] == q[s].max()) | (explore < EPSILON)
        ranks = jnp.broadcast_to(allowed, ACTIONS).cumsum()
        a = (ranks <= pick * ranks[-1]).sum()
        outcome = s, a, (bounds[s, a] <= move).sum()
        r, s2, column = model.reward[outcome], model.next_state[outcome], 0 if predicts else a
        delta = r - average + gamma * q[s2].max() - q[s, column]
        average += ETA * ALPHA * (r - average if is_simple else delta)
        return (q.at[s, column].add(ALPHA * delta), average, s2), None

    def run(key):
        first = jnp.zeros((model.num_states, 1 if predicts else ACTIONS)), 0.0, 0
        return jax.lax.scan(step, first, jax.random.split(key, STEPS))[0][1]

    sweep, keys = jax.jit(jax.vmap(run)), jax.random.split(jax.random.key(0), PLAIN_RUNS)
    return Job(lambda: np.mean(np.asarray(sweep(keys))), PLAIN_RUNS * STEPS)


def jobs(agent, gamma, is_large):
    """What is learned is the average reward."""
    env = task(4900 if is_large else 49)
    study = rl.Study(env, agent, seeds=RUNS, steps=STEPS, bins=1, metrics=[])

    def ours():
        return study.run(workers=1, progress=False).data.average_reward.mean()

    is_simple = getattr(agent, "centering", None) == "simple"
    return Job(ours, RUNS * STEPS), plain(env, gamma, agent.predicts, is_simple)


RATES = {"alpha": ALPHA, "eta": ETA}
CASES = {
    "DifferentialQLearning": partial(jobs, rl.agents.DifferentialQLearning(**RATES), 1),
    "CenteredQLearning": partial(jobs, rl.agents.CenteredQLearning(**RATES), GAMMA),
    "CenteredTD, simple": partial(jobs, rl.agents.CenteredTD(**RATES, centering="simple"), GAMMA),
}
