"""The chain walks of Lagoudakis and Parr (2003), section 9.1."""

import jax
import numpy as np
from matplotlib.axes import Axes

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import (
    PUBLISHED,
    SOLVED,
    Check,
    Reproduced,
    exact,
    same,
    within,
)
from jaxrl_tab.reproductions.drawing import finish, panels


def lspi_chain(result: rl.Result) -> Reproduced:
    """LSPI and fitted Q iteration on the chain walks."""
    figure, (short, long, curves) = panels(1, 3, figsize=(13, 4.2))
    with jax.enable_x64():
        checks = _on_the_model(
            short, rl.envs.ChainWalk(4, (1, 2)), 2, "RRLL", 2, "8.100000", ("6.177019", "6.847826")
        )
        checks += _on_the_model(
            long,
            rl.envs.ChainWalk(),
            4,
            10 * "L" + 10 * "R",
            4,
            "9.022624",
            ("8.713227", "7.825688"),
        )

    for agent, label, style in (("LSPI", "LSPI", "-"), ("fitted_q", "fitted Q iteration", "--")):
        # The median, as fitted Q iteration diverges on a few of the shortest logs.
        errors = result.data.value_error.sel(agent=agent).fillna(np.inf).median("seed")
        curves.plot(errors.step, errors, style, label=label)
    finish(
        curves, title="20 states, from a random walk", xlabel="samples", ylabel="median RMS error"
    )

    weights = result.data.weights.sel(agent="LSPI").transpose("seed", "feature", "action").values
    wrong = ((_powers(20, 4) @ weights).argmax(-1) != (np.arange(20) >= 10)).sum(1)
    what = "LSPI, 5,000 samples: median wrong moves"
    checks.append(within(what, np.median(wrong), 0, 0, PUBLISHED))
    iterations = float(result.data.fit_iterations.sel(agent="LSPI", step=5000).median())
    checks.append(Check("LSPI, 5,000 samples: median iterations", iterations, 8, 1, 8, PUBLISHED))
    return figure, checks


def _on_the_model(
    ax: Axes,
    env: rl.envs.ChainWalk,
    order: int,
    optimal: str,
    iterations: int,
    first_value: str,
    first_fitted: tuple[str, str],
) -> list[Check]:
    """Fit a log that has each outcome in its true proportion, from the policy that goes left."""
    features, logged = rl.features.Polynomial(order), _every_outcome(env)
    states, name = np.arange(env.states), f"{env.states} states"
    powers = _powers(env.states, order)
    all_left = np.outer(np.arange(order + 1) == 0, [1.0, 0.0])

    def fitted(method: str, most: int) -> np.ndarray:
        fit = getattr(rl.offline, method)(
            env,
            features,
            logged,
            iterations=most,
            tolerance=1e-10,
            regularization=0,
            initial_weights=all_left,
        )
        return powers @ np.asarray(fit.weights)

    policies = ["".join("LR"[a] for a in fitted("lspi", k).argmax(1)) for k in range(1, 9)]
    needed = policies.index(optimal) + 1 if optimal in policies else np.nan
    solution = rl.planning.policy_iteration(env)
    checks = [
        exact(f"{name}: V*(1)", np.asarray(solution.values)[0], first_value),
        same(f"{name}: LSPI's policy", list(policies[-1]), list(optimal), PUBLISHED),
        within(f"{name}: iterations until it is optimal", needed, iterations, 0, SOLVED),
    ]
    values = {method: fitted(method, 1000) for method in ("lspi", "fitted_q_iteration")}
    for action, move in enumerate(("left", "right")):
        (line,) = ax.plot(states + 1, values["lspi"][:, action], label=f"{move}, LSPI")
        best = np.asarray(solution.action_values)[:, action]
        ax.plot(states + 1, best, ".", color=line.get_color(), label=f"{move}, exact")
        checks += [
            exact(f"{name}: Q(1, {move}) by {method}", table[0, action], first_fitted[action])
            for method, table in values.items()
        ]
    ticks = states[:: 1 + env.states // 8] + 1
    finish(ax, title=f"{name}, order {order}", xlabel="state", ylabel="action value", xticks=ticks)
    return checks


def _powers(states: int, order: int) -> np.ndarray:
    """What `Polynomial` makes of each state, `[state, feature]`."""
    return np.vander((np.arange(states) + 0.5) / states, order + 1, increasing=True)


def _every_outcome(env: rl.envs.ChainWalk) -> rl.offline.Transitions:
    """Ten steps for each state and action, of which one slips."""
    state, action, turn = np.indices((env.states, 2, 10)).reshape(3, -1)
    model, outcome = (
        jax.device_get(jax.jit(type(env).model)(env)),
        (state, action, (turn == 0).astype(int)),
    )
    return rl.offline.from_arrays(
        env,
        observation=state,
        action=action,
        reward=model.reward[outcome],
        next_observation=model.next_state[outcome],
    )
