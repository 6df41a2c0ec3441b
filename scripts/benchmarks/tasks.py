"""The tasks of the matrix, and timing a study on them."""

import time

import jaxrl_tab as rl
from jaxrl_tab.study.program import program_for

SMALL, LARGE = 7, 70  # sides of a grid: 49 and 4,900 states
SECONDS = 0.25


def grid(side):
    rows = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
    return rl.envs.Grid("\n".join(rows), slip=0.1, gamma=0.95, max_episode_steps=200)


def study_cost(env, agent, steps=None, **options):
    """Nanoseconds a step of a run, over one full block, and the seconds that compiling took.

    Without `steps`, runs are made long enough to time.
    """

    def study(steps, seeds):
        return rl.Study(
            env, agent, seeds=seeds, steps=steps, **{"bins": 10, "metrics": []} | options
        )

    def seconds(steps):
        start = time.perf_counter()
        study(steps, width).run(progress=False)
        return time.perf_counter() - start

    start, first = time.perf_counter(), study(10, 1)
    width = program_for(first.task(*first.agents, ()).solved(), first.keep).width
    preparing, slow, taken, length = time.perf_counter() - start, seconds(10), seconds(10), 10
    compile_seconds = preparing + slow - taken
    while length != steps if steps else taken < SECONDS:
        length = steps or int(length * min(1.5 * SECONDS / taken, 30))
        taken = seconds(length)
    return taken / length / width * 1e9, compile_seconds
