"""Every kind of features and every metric, at two sizes a hundredfold apart."""

from scripts.benchmarks.harness import isolated, peak_megabytes, print_header, print_row

FEATURES = (
    *("TileCoding", "HashedTileCoding", "StateAggregation"),
    *("Fourier", "Polynomial", "Radial", "Matrix", "RandomMatrix"),
)
METRICS = (
    *("value_error", "policy_loss", "regret", "optimal_action"),
    *("weighted_value_error", "projected_bellman_error"),
)


def features(name):
    import numpy as np

    import jaxrl_tab as rl
    from scripts.benchmarks.tasks import LARGE, SMALL, grid, study_cost

    car, kind = rl.envs.MountainCar(), getattr(rl.features, name)
    cases = {
        "TileCoding": lambda: [(car, kind(8, tiles)) for tiles in (8, 89)],
        "HashedTileCoding": lambda: [(car, kind(8, 8, memory=size)) for size in (512, 51_200)],
        "StateAggregation": lambda: [
            (grid(side), kind(side * side // 7)) for side in (SMALL, LARGE)
        ],
        "Fourier": lambda: [(car, kind(order=order)) for order in (2, 29)],
        "Polynomial": lambda: [(car, kind(order=order)) for order in (2, 29)],
        "Radial": lambda: [(car, kind(centers=centers)) for centers in (3, 30)],
        "Matrix": lambda: [(grid(SMALL), kind(np.eye(SMALL**2, size))) for size in (9, 900)],
        "RandomMatrix": lambda: [(grid(SMALL), kind(size)) for size in (9, 900)],
    }[name]()
    costs = [study_cost(env, rl.agents.SarsaLambda(features=chosen)) for env, chosen in cases]
    return [chosen.size(env) for env, chosen in cases], costs, peak_megabytes()


def metric(name):
    import jaxrl_tab as rl
    from scripts.benchmarks.tasks import LARGE, SMALL, grid, study_cost

    linear = name in ("weighted_value_error", "projected_bellman_error")
    agent = (
        rl.agents.TD(features=rl.features.StateAggregation(7)) if linear else rl.agents.QLearning()
    )
    costs = [study_cost(grid(side), agent, steps=2000, metrics=[name]) for side in (SMALL, LARGE)]
    return [SMALL**2, LARGE**2], costs, peak_megabytes()


def main():
    for title, size, function, names in (
        ("Features, with SARSA(λ)", "Features", "parts:features", FEATURES),
        ("Metric, in 10 bins of 200 steps", "States", "parts:metric", METRICS),
    ):
        print_header(
            *(title, f"{size}, small", f"{size}, large"),
            *("Small, ns", "Large, ns", "Growth", "Compile, s", "Peak, MB"),
        )
        for name in names:
            sizes, ((small, compile_seconds), (large, _)), peak = isolated(function, name)
            figures = (
                f"{small:.0f}",
                f"{large:.0f}",
                f"{large / small:.1f}",
                f"{compile_seconds:.1f}",
            )
            print_row(name, *(f"{n:,}" for n in sizes), *figures, f"{peak:.0f}")
        print()
