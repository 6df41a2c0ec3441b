"""Every tabular agent on a small and a large grid, beside its textbook form in plain JAX."""

from scripts.benchmarks.harness import isolated, peak_megabytes, print_header, print_row, timed

RUNS, STEPS = 256, 300
# A matrix of states by states for each run: too much at 4,900 states, at least in the plain form.
QUADRATIC = ("LSTD", "PassiveADP", "ActiveADP")


def names():
    from scripts.benchmarks.plain_jax import DENSE, FORMS

    return {name: name in DENSE for name in FORMS}


def measure(name):
    import jaxrl_tab as rl
    from scripts.benchmarks import plain_jax
    from scripts.benchmarks.tasks import LARGE, SMALL, grid, study_cost

    agent, sides = getattr(rl.agents, name)(), (SMALL,) if name in QUADRATIC else (SMALL, LARGE)
    ours = [study_cost(grid(side), agent, keep=["weights"]) for side in sides]
    study = rl.Study(
        grid(SMALL), agent, seeds=RUNS, steps=STEPS, bins=10, metrics=[], keep=["weights"]
    )
    learned, peak, plain = (
        [abs(study.run(progress=False).data.weights.values).mean()],
        peak_megabytes(),
        [],
    )
    for side in sides:
        runs = RUNS if side == SMALL and name not in QUADRATIC else RUNS // 8
        timing = timed(plain_jax.make_job(name, grid(side), runs, STEPS), repeats=1)
        plain.append(timing.seconds / runs / STEPS * 1e9)
        learned += [abs(timing.outcome).mean()] * (side == SMALL)
    return [cost for cost, _ in ours], plain, ours[0][1], peak, learned


def main():
    print_header(
        *("Agent", "49 states, ns", "4,900 states, ns", "Growth", "× plain, 49", "× plain, 4,900"),
        *("Compile, s", "Peak, MB", "Learned, ours", "Learned, plain"),
    )
    for name, dense in isolated("agents:names").items():
        ours, plain, compile_seconds, peak, learned = isolated("agents:measure", name)
        blank = [""] * (2 - len(ours))
        print_row(
            name + " †" * dense,
            *(f"{cost:.0f}" for cost in ours),
            *(blank * 2 or [f"{ours[1] / ours[0]:.1f}"]),
            *(f"{theirs / own:.1f}" for own, theirs in zip(ours, plain, strict=True)),
            *blank,
            f"{compile_seconds:.1f}",
            f"{peak:.0f}",
            *(f"{value:,.2f}" for value in learned),
        )
    print("\n† The textbook form passes over all weights in each step.")
