"""Three learning tasks for the Gaussian-process agents."""

import time

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl_tab as rl
from jaxrl_tab.covariances import Gaussian
from jaxrl_tab.study_files import load_study
from scripts.benchmarks.harness import print_header, print_row

_KEY = jax.random.key(2**31)  # for measuring; no run has this seed


class CarAnywhere(rl.envs.MountainCar):
    """Mountain car from uniformly random positions and velocities."""

    def reset(self, key):
        low, high = map(jnp.array, self.observation_space)
        state = jax.random.uniform(key, (2,), minval=low, maxval=high)
        return state, state


def pump(observation):
    """Push in the direction of the velocity."""
    return jnp.where(observation[1] >= 0, 2, 0)


def trial(env, choose, key, limit):
    """One episode's observations, its length, which is at most `limit`, and whether it arrived."""

    def step(now, key):
        observation, state, arrived = now
        choosing, stepping = jax.random.split(key)
        *following, _, terminated = env.step(stepping, state, choose(choosing, observation))
        return (*following, arrived | terminated), (observation, ~arrived)

    starting, going = jax.random.split(key)
    first = (*env.reset(starting), False)
    (*_, arrived), (seen, live) = jax.lax.scan(step, first, jax.random.split(going, limit))
    return seen, live.sum(), arrived


def mountain_car(seeds=100, tiles=range(1, 9)):
    """The RMS value error on 500 on-policy states after 10 episodes: GPTD's, and TD(0)'s."""
    env = CarAnywhere(max_episode_steps=1000)
    episodes = jax.vmap(lambda key: trial(env, lambda _, seen: pump(seen), key, 1000))
    seen, lengths, arrived = map(np.asarray, episodes(jax.random.split(_KEY, 200)))
    assert arrived.all()
    to_go = lengths[:, None] - np.arange(1000)
    chosen = np.random.default_rng(0).choice((to_go > 0).sum(), 500, replace=False)
    states, truth = seen[to_go > 0][chosen], -to_go[to_go > 0][chosen]

    def error(env, agent, state):
        estimates = jax.vmap(lambda observation: agent.values(env, state, observation))(states)
        return jnp.sqrt(jnp.mean((estimates - truth) ** 2))

    agents = {
        "gptd": rl.agents.GPTD(Gaussian(2500, 0.2), pump, noise=10, threshold=25, capacity=64),
        "td": rl.agents.TD(
            alpha=rl.schedules.PerFeature(rl.sweep(np.geomspace(0.1, 2, 14))),
            features=rl.features.TileCoding(8, rl.sweep(tiles)),
            policy=pump,
        ),
    }
    result = rl.Study(env, agents, seeds=seeds, episodes=10, bins=1, metrics=[error]).run()
    assert not result["gptd"].dictionary_full.any()
    td = result["td"].error.fillna(np.inf).mean(["seed", "episode"])
    best = td.isel(td.argmin(...))
    return {
        "GPTD's error": float(result["gptd"].error.mean(skipna=False)),
        "tuned TD(0)'s error": float(best),
        "TD(0)'s tiles": int(best.tiles),
        "TD(0)'s step size": float(best.alpha),
    }


def control(study, trials, limit=100):
    """Run `study`, and try each seed's last greedy policy `trials` times, and the random policy."""
    (agent,) = study.agents.values()

    def greedy(env, agent, state):
        def choose(key, observation):
            exploiting = agent.unchecked(policy=rl.policies.Greedy())
            return exploiting.act(env, state, key, observation, None).action

        return jax.vmap(lambda key: trial(env, choose, key, limit))(jax.random.split(_KEY, trials))

    def at_random(key):
        actions = study.env.num_actions
        return trial(study.env, lambda key, _: jax.random.randint(key, (), 0, actions), key, limit)

    metrics = {
        "steps": lambda *run: greedy(*run)[1].mean(),
        "arrivals": lambda *run: greedy(*run)[2].mean(),
    }
    options = {f"{study.budget.unit}s": study.budget.total, "bins": 1, "metrics": metrics}
    began = time.perf_counter()
    data = rl.Study(study.env, agent, seeds=study.seeds, **options).run().data
    seconds = time.perf_counter() - began
    _, steps, arrivals = jax.vmap(at_random)(jax.random.split(_KEY, 256))
    return {
        "greedy arrivals": float(data.arrivals.mean(skipna=False)),
        "greedy steps": float(data.steps.mean(skipna=False)),
        "random arrivals": float(arrivals.mean()),
        "random steps": float(steps.mean()),
        "full dictionaries": float(data.dictionary_full.mean()),
        "seconds": seconds,
    }


def maze(seeds=32):
    return control(load_study("gp-maze", seeds), trials=50)


def octopus(seeds=32):
    return control(load_study("gp-octopus", seeds), trials=1)


def main():
    print_header("Task", "Measure", "Value")
    for task in (mountain_car, maze, octopus):
        for measure, value in task().items():
            print_row(task.__name__.replace("_", " "), measure, f"{value:.3g}")
