"""Agents that plan with a learned model, on slippery grids of 49 and 4,900 states.

ADP is also timed on grids of 12 and 400 states, and on tasks of 12 and 200 states in which any
state may follow any other.
"""

import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl_tab as rl
from scripts.benchmarks import plain_jax
from scripts.benchmarks.methods import Job
from scripts.benchmarks.tasks import LARGE, SMALL, grid

GAMMA, KAPPA, THETA, PLANNING_STEPS = 0.95, 1e-3, 1e-4, 5


def dyna_q_plus(m, t):
    """A row of the model has the time of the last try, the reward, discount and successor."""
    plain_jax.q_learning(m, t)
    m.scalar += 1
    is_new, actions = m.model[t.s, 0, 0] == 0, m.w.shape[1]
    m.tried, m.length = m.tried.at[m.length].set(t.s), m.length + is_new
    row = jnp.where(is_new, jnp.array([1, 0, GAMMA, t.s]), m.model[t.s])
    m.model = m.model.at[t.s].set(row.at[t.a].set(jnp.array([m.scalar, t.r, t.discount, t.s2])))
    for place in jax.random.randint(t.key, (PLANNING_STEPS,), 0, m.length * actions):
        s, a = m.tried[place // actions], place % actions
        time, r, discount, s2 = m.model[s, a]
        r += KAPPA * jnp.sqrt(m.scalar - time)
        plain_jax.q_learning(
            m, SimpleNamespace(s=s, a=a, r=r, discount=discount, s2=s2.astype(int))
        )


def prioritized_sweeping(m, t):
    """The queue is a table of priorities, and predecessors are found in a pass over the model."""
    m.model = m.model.at[t.s, t.a].set(jnp.array([1, t.r, t.discount, t.s2]))
    size = abs(plain_jax.error(m, t, m.w[t.s2].max()))
    m.priority = m.priority.at[t.s, t.a].max(size * (size > THETA))
    is_tried, r, discount, s2 = jnp.moveaxis(m.model, -1, 0)
    for _ in range(PLANNING_STEPS):
        s, a = jnp.divmod(m.priority.argmax(), m.w.shape[1])
        is_due = m.priority[s, a] > 0
        error = r[s, a] + discount[s, a] * m.w[s2[s, a].astype(int)].max() - m.w[s, a]
        m.w = m.w.at[s, a].add(is_due * plain_jax.ALPHA * error)
        sizes = abs(r + discount * m.w[s].max() - m.w)
        is_queued = is_due & (is_tried > 0) & (s2 == s) & (sizes > THETA)
        m.priority = jnp.maximum(m.priority.at[s, a].set(0), is_queued * sizes)


FORMS = plain_jax.FORMS | {
    "DynaQPlus": (dyna_q_plus, plain_jax.epsilon_greedy, "model tried length scalar"),
    "PrioritizedSweeping": (prioritized_sweeping, plain_jax.epsilon_greedy, "model priority"),
}


def smallest_grid():
    return rl.envs.Grid(["S...", "....", "...G"], slip=0.1, gamma=GAMMA, max_episode_steps=200)


def dense(states):
    rng = np.random.default_rng(0)
    chances, reward = rng.dirichlet(np.ones(states), (states, 4)), rng.normal(size=(states, 4))
    return rl.envs.FiniteMDP(probability=chances, reward=reward, gamma=GAMMA, max_episode_steps=200)


def jobs(name, small, large, is_large):
    """Each size is a task's maker, and the runs and steps of our job and of the plain one."""
    make, (runs, steps), (plain_runs, plain_steps) = large if is_large else small
    env, agent = make(), getattr(rl.agents, name)()
    study = rl.Study(env, agent, seeds=runs, steps=steps, bins=1, metrics=[], keep=["weights"])
    plain = plain_jax.make_job(name, env, plain_runs, plain_steps, FORMS)
    return (
        Job(lambda: abs(study.run(progress=False).data.weights.values).mean(), runs * steps),
        Job(lambda: abs(plain()).mean(), plain_runs * plain_steps),
    )


_GRID, _LARGE_GRID, _MIDDLE_GRID = (functools.partial(grid, side) for side in (SMALL, LARGE, 20))
_DENSE, _LARGE_DENSE = (functools.partial(dense, states) for states in (12, 200))
_SIZES = {
    "DynaQPlus": (
        (_GRID, (1024, 2000), (128, 2000)),
        (_LARGE_GRID, (64, 20_000), (32, 4000)),
    ),
    "PrioritizedSweeping": (
        (_GRID, (256, 2000), (32, 2000)),
        (_LARGE_GRID, (64, 5000), (8, 100)),
    ),
    "PassiveADP": ((_GRID, (128, 1000), (64, 1000)), (_LARGE_GRID, (8, 200), (1, 4))),
    "ActiveADP": ((_GRID, (64, 800), (32, 800)), (_LARGE_GRID, (8, 60), (1, 2))),
    "PassiveADP, 12 and 400 states": (
        (smallest_grid, (512, 1000), (256, 1000)),
        (_MIDDLE_GRID, (16, 1000), (8, 60)),
    ),
    "ActiveADP, 12 and 400 states": (
        (smallest_grid, (256, 1000), (128, 1000)),
        (_MIDDLE_GRID, (16, 400), (8, 15)),
    ),
    "PassiveADP, dense": (
        (_DENSE, (1024, 2000), (128, 2000)),
        (_LARGE_DENSE, (16, 300), (16, 200)),
    ),
    "ActiveADP, dense": ((_DENSE, (512, 1000), (128, 1000)), (_LARGE_DENSE, (16, 80), (16, 50))),
}
CASES = {
    case: functools.partial(jobs, case.partition(",")[0], *sizes) for case, sizes in _SIZES.items()
}
