"""400 settings of an environment's number, beside as many of an agent's, and beside none."""

from scripts.benchmarks.harness import isolated, print_header, print_row, timed

SETTINGS, STEPS = 400, 10_000


def measure(side, seeds):
    import numpy as np

    import jaxrl_tab as rl
    from scripts.benchmarks.tasks import grid

    env, agent = grid(side), rl.agents.QLearning()
    values = rl.sweep(np.linspace(0.01, 0.4, SETTINGS))
    cases = (
        (env, agent, SETTINGS * seeds),
        (env, agent.replace(alpha=values), seeds),
        (env.replace(slip=values), agent, seeds),
    )

    def job(env, agent, seeds):
        return lambda: rl.Study(env, agent, seeds=seeds, steps=STEPS).run(progress=False)

    return [timed(job(*case)).seconds for case in cases]


def main():
    print_header("States", "Seeds a setting", "Seeds alone, ms", "α, ms", "slip, ms", "slip ÷ α")
    for side in (7, 70):
        for seeds in (1, 30):
            seconds = isolated("sweeps:measure", side, seeds)
            figures = (f"{1e3 * one:.0f}" for one in seconds)
            print_row(f"{side**2:,}", seeds, *figures, f"{seconds[2] / seconds[1]:.1f}")
