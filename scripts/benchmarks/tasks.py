"""The tasks of the matrix, and timing a study on them."""

import time

import jaxrl_tab as rl

SMALL, LARGE = 7, 70  # sides of a grid: 49 and 4,900 states
SECONDS, RUNS = 0.25, 64


def grid(side):
    rows = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
    return rl.envs.Grid("\n".join(rows), slip=0.1, gamma=0.95, max_episode_steps=200)


def study_cost(env, agent, steps=None, **options):
    """Nanoseconds a step of a run, and the seconds that compiling took.

    Without `steps`, runs are made long enough to time, and setting them up is not counted.
    """

    def study(steps, seeds):
        return rl.Study(
            env, agent, seeds=seeds, steps=steps, **{"bins": 10, "metrics": []} | options
        )

    def seconds(steps):
        start = time.perf_counter()
        study(steps, RUNS).run(progress=False)
        return time.perf_counter() - start

    start, first = time.perf_counter(), study(10, 1)
    first.plan()
    preparing, slow, setup = time.perf_counter() - start, seconds(10), seconds(10)
    if steps:
        return seconds(steps) / steps / RUNS * 1e9, preparing + slow - setup
    length, taken = 10, 0
    while taken < max(SECONDS, 3 * setup):
        length *= 30 if taken < SECONDS / 20 else 3
        taken = seconds(length) - setup
    return taken / (length - 10) / RUNS * 1e9, preparing + slow - setup
