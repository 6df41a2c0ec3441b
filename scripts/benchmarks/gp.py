"""GPTD and the octopus arm against NumPy, on one core."""

import time

import jax.numpy as jnp

import jaxrl_tab as rl
from jaxrl_tab.covariances import Gaussian
from scripts.benchmarks import gp_numpy
from scripts.benchmarks.harness import isolated, print_header, print_row

ROUNDS = 5


class Random(rl.Agent):
    """Acts uniformly at random, and learns nothing."""

    def init(self, env, key):
        return jnp.zeros(1)

    def act(self, env, state, key, observation, clock):
        values, legal = jnp.zeros(env.num_actions), env.legal_actions(observation)
        situation = rl.policies.Situation(observation, values, legal, clock)
        return rl.policies.Uniform().decide(key, situation)

    def learn(self, env, state, key, step):
        return state

    def weights(self, state):
        return state


def gptd(capacity, length, seeds, steps):
    """Evaluating the uniform policy in the maze, at a `length` that soon fills the dictionary."""
    agent = rl.agents.GPTD(Gaussian(10, length), capacity=capacity)
    study = rl.Study(rl.envs.ContinuousMaze(), agent, seeds=seeds, steps=steps, bins=1)
    return study, lambda seed: gp_numpy.run_maze(seed, steps, gp_numpy.GPTD(capacity, 10, length))


def arm(seeds, steps):
    """Random actions."""
    study = rl.Study(rl.envs.OctopusArm(), Random(), seeds=seeds, steps=steps, bins=1)
    return study, lambda seed: gp_numpy.run_arm(seed, steps)


def timed(function, *args, **options):
    began = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - began


def speeds():
    """The two take turns, and each gets its best round."""
    workloads = {
        "Octopus arm, random actions": arm(seeds=256, steps=600),
        "GPTD, dictionary of 64": gptd(64, 0.1, seeds=32, steps=10_000),
        "GPTD, dictionary of 256": gptd(256, 0.05, seeds=8, steps=5000),
    }
    print_header("Workload", "Runs", "Steps", "Ours, µs", "NumPy, µs", "× NumPy", "Compile, s")
    for name, (study, baseline) in workloads.items():
        first, steps = timed(study.run, workers=1, progress=False), study.budget.total
        rounds = [
            (timed(study.run, workers=1, progress=False), timed(baseline, seed))
            for seed in range(ROUNDS)
        ]
        block, single = map(min, zip(*rounds, strict=True))
        ours, theirs = 1e6 * block / study.runs / steps, 1e6 * single / steps
        figures = (f"{figure:,.1f}" for figure in (ours, theirs, theirs / ours, first - block))
        print_row(name, study.runs, f"{steps:,}", *figures)


def main():
    isolated("gp:speeds")
