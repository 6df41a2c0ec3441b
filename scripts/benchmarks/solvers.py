"""Every solver on a small and a large grid, and value iteration beside two other libraries."""

import functools

from scripts.benchmarks.harness import isolated, peak_megabytes, print_header, print_row, timed

SIDES, SWEEPS = (10, 100), 200
SOLVERS = (
    *("evaluate_policy", "value_iteration", "policy_iteration"),
    *("finite_horizon", "average_reward", "visitation"),
)


def measure(name):
    import jaxrl_tab as rl
    from scripts.benchmarks.tasks import grid

    solve = getattr(rl.planning, name)
    timings = [timed(functools.partial(solve, grid(side)), repeats=1) for side in SIDES]
    return [t.seconds for t in timings], timings[0].compile_seconds, peak_megabytes()


def _ours(env, model):
    import jaxrl_tab as rl

    return lambda: rl.planning.value_iteration(env, max_iterations=SWEEPS).values


def _pymdptoolbox(env, model):
    """Its constructor's checks take minutes at this size, so they are skipped and not timed."""
    import mdptoolbox.mdp
    import mdptoolbox.util
    import numpy as np
    import scipy.sparse

    states = np.broadcast_to(np.arange(model.num_states)[:, None], model.next_state[:, 0].shape)
    moves = [
        scipy.sparse.csr_matrix((chances.ravel(), (states.ravel(), following.ravel())))
        for chances, following in zip(*(t.swapaxes(0, 1) for t in model[:2]), strict=True)
    ]
    mdptoolbox.util.check = mdptoolbox.mdp.ValueIteration._boundIter = lambda *_: None
    rewards = (model.probability * model.reward).sum(-1)
    solver = mdptoolbox.mdp.ValueIteration(moves, rewards, env.gamma, 1e-300, SWEEPS)

    def job():
        solver.V, solver.iter = np.zeros(model.num_states), 0
        solver.run()
        return np.array(solver.V)

    return job


def _mdpax(env, model):
    import jax
    import jax.numpy as jnp
    from mdpax.core.problem import Problem
    from mdpax.solvers.value_iteration import ValueIteration

    jax.config.update("jax_enable_x64", True)
    probability, following, reward = map(jnp.asarray, model[:3])

    class Tables(Problem):
        name = "tables"

        def _construct_state_space(self):
            return jnp.arange(probability.shape[0])

        def _construct_action_space(self):
            return jnp.arange(probability.shape[1])

        def _construct_random_event_space(self):
            return jnp.arange(probability.shape[2])

        def state_to_index(self, state):
            return state[0]

        def random_event_probability(self, state, action, event):
            return probability[state[0], action[0], event[0]]

        def transition(self, state, action, event):
            outcome = state[0], action[0], event[0]
            return following[outcome][None], reward[outcome]

    options = {"epsilon": 1e-12, "verbose": 0, "max_batch_size": model.num_states}
    solver = ValueIteration(Tables(), gamma=env.gamma, **options)

    def job():
        solver.values = jnp.zeros_like(solver.values)
        return jax.device_get(solver.solve(SWEEPS).values)

    return job


LIBRARIES = {"jaxrl_tab": _ours, "pymdptoolbox": _pymdptoolbox, "mdpax": _mdpax}


def compare(library):
    import jax
    import numpy as np

    from scripts.benchmarks.tasks import grid

    env = grid(SIDES[1])
    with jax.enable_x64(True):
        model = jax.tree.map(np.array, env.model())
    goal = model.terminal  # the other libraries need it to be absorbing
    model.next_state[goal], model.reward[goal] = np.flatnonzero(goal), 0
    timing = timed(LIBRARIES[library](env, model), repeats=5)
    return timing.seconds, timing.outcome.mean()


def main():
    print_header("Solver", "100 states, ms", "10,000 states, ms", "Compile, s", "Peak, MB")
    for name in SOLVERS:
        seconds, compile_seconds, peak = isolated("solvers:measure", name)
        print_row(
            name, *(f"{1e3 * s:.1f}" for s in seconds), f"{compile_seconds:.1f}", f"{peak:.0f}"
        )
    print()
    print_header(f"{SWEEPS} sweeps of 10,000 states", "ms", "× ours", "Mean value")
    results = {library: isolated("solvers:compare", library) for library in LIBRARIES}
    for library, (seconds, value) in results.items():
        print_row(
            library,
            f"{1e3 * seconds:.1f}",
            f"{seconds / results['jaxrl_tab'][0]:.1f}",
            f"{value:.6f}",
        )
