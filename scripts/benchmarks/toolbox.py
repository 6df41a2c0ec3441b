"""What Monte Carlo costs beside TD(0), and what a large plan needs."""

import time

from scripts.benchmarks.harness import isolated, peak_megabytes, print_header, print_row, timed

RUNS, STEPS = 1024, 8000


def nanoseconds_a_step(states):
    import jaxrl_tab as rl

    def cost(agent, limit):
        env = rl.envs.RandomWalk(states, max_episode_steps=limit)
        study = rl.Study(env, agent, seeds=RUNS, steps=STEPS, metrics=[])
        return timed(lambda: study.run(progress=False)).seconds / RUNS / STEPS * 1e9

    return {
        limit: (cost(rl.agents.TD(), limit), cost(rl.agents.MonteCarlo(), limit))
        for limit in (10, 1000, 10**6)
    }


def solve_a_million_states():
    import jaxrl_tab as rl

    rows = ["S" + "." * 999, *["." * 1000] * 998, "." * 999 + "G"]
    start = time.perf_counter()
    solution = rl.planning.value_iteration(rl.envs.Grid("\n".join(rows), slip=0.2, gamma=0.95))
    assert solution.converged
    return int(solution.iterations), time.perf_counter() - start, peak_megabytes()


def main():
    print_header("States", "max_episode_steps", "TD(0), ns", "Monte Carlo, ns", "Ratio")
    for states in (100, 1000):
        for limit, (td, monte_carlo) in isolated("toolbox:nanoseconds_a_step", states).items():
            print_row(
                states, f"{limit:,}", f"{td:.1f}", f"{monte_carlo:.1f}", f"{monte_carlo / td:.1f}"
            )
    sweeps, seconds, megabytes = isolated("toolbox:solve_a_million_states", cores=2)
    print(f"\nA 1000 × 1000 slippery grid at γ = 0.95: {sweeps} sweeps in {seconds:.0f} s,")
    print(f"with a peak of {megabytes:,.0f} MB for the whole process.")
