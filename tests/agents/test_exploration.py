"""Each explorer against its paper's rule in NumPy, and on RiverSwim. One program serves both."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.agents import PSRL, RLSVI, UCBVI, HoeffdingQLearning
from jaxrl_tab.core.random import Purpose, streams, with_key

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

STATES, ACTIONS, HORIZON, STEPS = 6, 2, 20, 120
RNG, SHAPE = np.random.default_rng(0), (STATES, ACTIONS, 3)
LEGAL = np.arange(STATES)[:, None] % 4 != np.arange(ACTIONS)
TABLES = {
    "probability": RNG.dirichlet(np.ones(3), SHAPE[:2]),
    "next_state": RNG.integers(STATES, size=SHAPE),
    "reward": RNG.uniform(-1, 2, SHAPE),
    "terminated": np.arange(36).reshape(SHAPE) % 17 == 5,
    "legal": LEGAL,
}
SCALE = TABLES["reward"][LEGAL].max()
FEATURES = RNG.normal(size=(STATES, 3))
# The time limit is the horizon; it is longer than the agent's; it is only a cut-off.
ENDINGS = (1.0, 5), (1.0, 27), (0.9, 5)


@functools.cache
def river():
    """RiverSwim in the same form as the other tasks, and its gaps by `[stage, state, action]`."""
    model = jax.device_get(jax.jit(rl.envs.RiverSwim().model)())
    values, gaps = np.zeros(STATES), []
    for _ in range(HORIZON):
        action_values = (model.probability * (model.reward + values[model.next_state])).sum(-1)
        values = action_values.max(1)
        gaps.insert(0, values[:, None] - action_values)
    tables = {name: getattr(model, name) for name in TABLES} | {"legal": LEGAL | True}
    return rl.envs.FiniteMDP(**tables, gamma=1.0, max_episode_steps=HORIZON), np.array(gaps)


def _step(env, env_state, step, reference):
    return jnp.array([*step[:4], step.terminated, step.last], float)


def _river_regret(env, env_state, step, reference):
    return jnp.asarray(river()[1])[step.clock.step % HORIZON, step.observation, step.action]


def _table(env, agent, state, reference):
    return state.action_values


METRICS = [
    rl.Metric("taken", each_step=_step, axes=("part",)),
    rl.Metric("table", at_bin_end=_table, axes=("stage", "row", "column")),
    rl.Metric("lost", each_step=_river_regret, cumulative=True),
]


def outcome(env, agent, steps):
    river()
    study = rl.Study(env, agent, seeds=8, steps=steps, bins=STEPS, metrics=METRICS, engine="fused")
    data = study.run(progress=False, workers=1).data
    assert not data.diverged.any()
    return data


def histories(agent):
    """For each kind of ending: its γ, limit and H, and one run's steps and tables after each."""
    gammas, limits = (rl.sweep(sorted(set(values))) for values in zip(*ENDINGS, strict=True))
    data = outcome(
        rl.envs.FiniteMDP(**TABLES, gamma=gammas, max_episode_steps=limits), agent, STEPS
    )
    for gamma, limit in ENDINGS:
        run = data.sel(gamma=gamma, max_episode_steps=limit, seed=0)
        taken = run.taken.transpose("step", ...).values
        steps = [(int(s), int(a), r, int(s2), ends, last) for s, a, r, s2, ends, last in taken]
        assert {(0, 1), (1, 1)} <= {step[4:] for step in steps}
        stages = min(limit, HORIZON) if gamma == 1 else HORIZON
        yield gamma, limit, stages, steps, run.table.transpose("step", ...).values


def best(action_values):
    return np.where(LEGAL, action_values, -np.inf).max(1)


def assert_greedy(action_values, state, action):
    assert LEGAL[state, action]
    assert action_values[state, action] > best(action_values)[state] - 1e-4


def seen(past):
    """The counts of each outcome, with termination last, and the sums of the rewards."""
    counts, rewards = np.zeros((STATES, ACTIONS, STATES + 1)), np.zeros((STATES, ACTIONS))
    for s, a, r, s2, ends, _ in past:
        counts[s, a, STATES if ends else s2] += 1
        rewards[s, a] += r
    return counts, rewards


@jax.jit
def key_of(purpose, count):
    return with_key(lambda key: key, streams(jax.random.key(0))[purpose], count)


@jax.jit
def posterior_draws(key, concentrations):
    move_key, reward_key = jax.random.split(key)
    chances = jax.random.dirichlet(move_key, concentrations.swapaxes(0, 1)).swapaxes(0, 1)
    return chances, jax.random.normal(reward_key, (ACTIONS, STATES)).T


@functools.partial(jax.jit, static_argnums=2)
def stage_draws(key, stage, size):
    return jax.random.normal(jax.random.fold_in(key, stage), (ACTIONS, size))


def psrl(agent, past, key, gamma, old):
    counts, rewards = seen(past)
    prior = np.append(np.full(STATES, agent.concentration / STATES), 0)
    chances, normal = jax.device_get(posterior_draws(key, counts + prior))
    precision = counts.sum(-1) / agent.noise**2 + 1 / agent.prior_std**2
    reward = rewards / agent.noise**2 / precision + SCALE * normal / np.sqrt(precision)
    return lambda stage, values: reward + gamma * chances[..., :-1] @ values


def ucbvi(agent, past, key, gamma, old):
    counts, rewards = seen(past)
    n, most = np.maximum(counts.sum(-1), 1), len(old) * SCALE

    def backup(stage, values):
        hope = (rewards + gamma * counts[..., :-1] @ values) / n + SCALE * agent.bonus / np.sqrt(n)
        return np.where(counts.any(-1), np.minimum(np.minimum(old[stage], most), hope), most)

    return backup


def rlsvi(agent, past, key, gamma, old):
    x = np.eye(STATES) if isinstance(agent.features, rl.features.Tabular) else FEATURES
    size, variance = x.shape[1], (SCALE * agent.noise) ** 2

    def backup(stage, values):
        weights = []
        for action, normal in enumerate(np.asarray(stage_draws(key, stage, size))):
            own = [step for step in past if step[1] == action]
            inputs = x[[step[0] for step in own]]
            y = np.array([r + gamma * (1 - ends) * values[s2] for _, _, r, s2, ends, _ in own])
            precision = inputs.T @ inputs / variance + np.eye(size) / (SCALE * agent.prior_std) ** 2
            noise = np.linalg.solve(np.linalg.cholesky(precision).T, normal)
            weights.append(np.linalg.solve(precision, inputs.T @ y / variance) + noise)
        return x @ np.transpose(weights)

    return backup


PLANNERS = {
    "PSRL": (PSRL(concentration=2, prior_std=1.5, horizon=HORIZON), psrl),
    "UCBVI": (UCBVI(bonus=0.5, horizon=HORIZON), ucbvi),
    "RLSVI": (RLSVI(prior_std=1.5, horizon=HORIZON), rlsvi),
    "linear RLSVI": (RLSVI(features=rl.features.Matrix(FEATURES), horizon=HORIZON), rlsvi),
}


@pytest.mark.parametrize(("agent", "rule"), PLANNERS.values(), ids=PLANNERS)
def test_each_plan_and_action_follows_the_paper(agent, rule):
    def planned(past, purpose, count):
        backup = rule(agent, past, key_of(int(purpose), count), gamma, plan)
        rows, values = [], np.zeros(STATES)
        for stage in reversed(range(stages)):
            rows.insert(0, backup(stage, values))
            values = best(rows[0])
        return np.array(rows)

    plans_within_episodes = 0
    for gamma, limit, stages, steps, tables in histories(agent):
        plan, elapsed, episode = np.full((stages, STATES, ACTIONS), stages * SCALE), 0, 0
        for t, (s, a, *_, last) in enumerate(steps):
            if elapsed == 0:
                plan = planned(steps[:t], Purpose.INIT, episode := episode + 1)
            assert_greedy(plan[max(stages - (limit - elapsed), 0) if gamma == 1 else 0], s, a)
            elapsed = 0 if last else elapsed + 1
            if elapsed == HORIZON:
                plan = planned(steps[: t + 1], Purpose.LEARN, t)
                plans_within_episodes += 1
            np.testing.assert_allclose(tables[t, :stages].mT, plan, rtol=2e-4, atol=2e-4)
    assert plans_within_episodes


def test_each_hoeffding_update_and_action_follows_the_paper():
    for gamma, _, stages, steps, tables in histories(HoeffdingQLearning(0.5, horizon=HORIZON)):
        q, stage = np.full((stages, STATES, ACTIONS), stages * SCALE), 0
        visits, values = np.zeros_like(q), np.vstack([q[..., 0], np.zeros(STATES)])
        for (s, a, r, s2, ends, last), table in zip(steps, tables, strict=True):
            assert_greedy(q[stage], s, a)
            n = visits[stage, s, a] = visits[stage, s, a] + 1
            alpha = (stages + 1) / (stages + n)
            target = r + gamma * (1 - ends) * values[stage + 1, s2] + SCALE * 0.5 / np.sqrt(n)
            q[stage, s, a] = (1 - alpha) * q[stage, s, a] + alpha * target
            values[stage, s] = min(stages * SCALE, best(q[stage])[s])
            np.testing.assert_allclose(table[:stages], q, rtol=1e-5, atol=1e-5)
            stage = 0 if ends or (last and gamma == 1) else (stage + 1) % stages


@pytest.mark.parametrize(
    ("agent", "reference"),
    [
        (PSRL(concentration=STATES, noise=1, horizon=HORIZON), 190),
        (UCBVI(horizon=HORIZON), 28),
        (HoeffdingQLearning(horizon=HORIZON), 1339),
    ],
    ids=["PSRL", "UCBVI", "Hoeffding"],
)
def test_regret_on_river_swim_is_that_of_a_separate_simulation(agent, reference):
    regret = outcome(river()[0], agent, 1000 * HORIZON).lost.isel(step=-1).values
    error = np.hypot(regret.std(ddof=1) / 8**0.5, 7)  # the reference's own is 7
    assert abs(regret.mean() - reference) < min(4 * error, reference / 2)


@pytest.mark.parametrize(
    ("env", "agent", "message"),
    [
        (rl.envs.MountainCar(), RLSVI(), "env: RLSVI needs discrete states"),
        (rl.envs.DeepSea(size=60), PSRL(), "PSRL.env: states × actions × states is 25,920,000"),
        (rl.envs.RiverSwim(), UCBVI(horizon=2**21), "UCBVI.horizon: .* the limit is 16,777,216"),
        (rl.envs.RiverSwim(), HoeffdingQLearning(horizon=2**21), "HoeffdingQLearning.horizon"),
        (
            rl.envs.RiverSwim(),
            RLSVI(features=rl.features.RandomMatrix(1025)),
            "features: are 1,025",
        ),
    ],
)
def test_what_does_not_fit_is_refused(env, agent, message):
    with pytest.raises(rl.ConfigError, match=message):
        rl.Study(env, agent, steps=10)
