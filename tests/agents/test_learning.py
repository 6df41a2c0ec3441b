"""Whole learning curves against values simulated independently, or read from the textbooks."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_tab as rl
from jaxrl_tab import agents, envs, policies, schedules, sweep
from tests.support import final_weights

pytestmark = [pytest.mark.quick_compile, pytest.mark.usefixtures("unedited_code")]


def study(env, agent, **options):
    return rl.Study(env, agent, **options).run().data


def assert_means(per_seed, expected, slack):
    """Within four standard errors, plus `slack` for the reference's own error."""
    error = per_seed.std("seed").values / np.sqrt(per_seed.sizes["seed"])
    means = per_seed.mean("seed", skipna=False).values
    assert (abs(means - expected) <= 4 * error + slack).all(), f"{means} ± {error}"


def last_bin(curve):
    return curve[..., -1]


TESTBED = {"seeds": 2048, "steps": 1000, "bins": 10, "metrics": ["optimal_action"]}


@pytest.mark.parametrize(
    ("options", "reward", "optimal"),
    [
        (
            {"policy": policies.EpsilonGreedy(sweep([0, 0.01, 0.1]))},
            [1.032, 1.309, 1.372],
            [0.358, 0.595, 0.797],
        ),
        ({"policy": policies.EpsilonGreedy(0), "alpha": 0.1, "initial_value": 5}, 1.506, 0.857),
        ({"policy": policies.EpsilonGreedy(0.1), "alpha": 0.1}, 1.368, 0.757),
        ({"policy": policies.UCB(2)}, 1.491, 0.855),
    ],
)
def test_testbed(options, reward, optimal):
    data = study(envs.Bandit(), agents.ActionValueBandit(**options), **TESTBED)
    assert_means(last_bin(data.reward), reward, 0.01)
    assert_means(last_bin(data.optimal_action), optimal, 0.005)


def test_gradient_bandit_needs_its_baseline():
    data = study(
        envs.Bandit(center=4),
        agents.GradientBandit(sweep([0.1, 0.4]), sweep([True, False])),
        **TESTBED,
    )
    assert_means(last_bin(data.optimal_action), [[0.847, 0.489], [0.733, 0.274]], 0.01)


def test_peaks_of_the_parameter_study():
    learners = {
        "epsilon": agents.ActionValueBandit(policy=policies.EpsilonGreedy(1 / 16)),
        "gradient": agents.GradientBandit(0.25),
        "ucb": agents.ActionValueBandit(policy=policies.UCB(1)),
        "optimist": agents.ActionValueBandit(
            0.1, policy=policies.EpsilonGreedy(0), initial_value=1
        ),
    }
    data = study(envs.Bandit(), learners, **TESTBED)
    assert_means(data.reward.mean("step"), [1.326, 1.416, 1.482, 1.446], 0.01)


def test_one_bad_try_puts_a_greedy_agent_off_the_better_door():
    agent = agents.ActionValueBandit(policy=policies.EpsilonGreedy(sweep([0, 0.1])))
    greedy, exploring = last_bin(study(envs.TwoDoors(), agent, **TESTBED).optimal_action)
    assert (greedy == 0).mean() > 0.5
    assert exploring.mean() > 0.85


def test_a_constant_step_tracks_drifting_arms():
    agent = agents.ActionValueBandit(
        schedules.Harmonic(sweep([1, 0.1]), power=sweep([1, 0]), by="visit")
    )
    data = study(envs.DriftingBandit(), agent, **TESTBED | {"seeds": 256, "steps": 10_000})
    for name, expected in (("reward", (1.04, 1.31)), ("optimal_action", (0.44, 0.75))):
        for which in range(2):
            assert_means(last_bin(data[name])[which, which], expected[which], 0.02)


def test_cliff():
    learners = {
        "sarsa": agents.Sarsa(0.5),
        "q": agents.QLearning(0.5),
        "expected": agents.ExpectedSarsa(0.5),
    }
    data = study(envs.CliffWalking(), learners, seeds=500, episodes=500, bins=5, keep=["weights"])
    assert_means(last_bin(data.episode_return), [-27.5, -50.7, -20.707677], 0.4)
    for table in data.weights.sel(agent="q").values:
        assert table[[36, *range(24, 36)]].argmax(1).tolist() == [0, *[1] * 11, 2]  # 13 steps


def test_windy_gridworld():
    data = study(envs.WindyGridworld(), agents.Sarsa(0.5), seeds=500, episodes=170, bins=1)
    assert_means(170 * last_bin(data.episode_length), 8229, 20)


def car_agent(cls, alphas, **options):
    tiles = rl.features.TileCoding(8, 8)
    return cls(schedules.PerFeature(sweep(alphas)), tiles, policies.Greedy(), **options)


def test_sarsa_on_mountain_car_gives_figure_10_2():
    data = study(
        envs.MountainCar(), car_agent(agents.Sarsa, [0.1, 0.2, 0.5]), seeds=42, episodes=500
    )
    assert_means(
        data.episode_length.sel(episode=slice(91, 110)).mean("episode"), [205, 167, 142], 2
    )
    assert_means(
        data.episode_length.sel(episode=slice(481, 500)).mean("episode"), [136.6, 125.3, 117.9], 1
    )


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        (car_agent(agents.NStepSarsa, [0.85], n=4), 222.9),
        (car_agent(agents.NStepSarsa, [0.33], n=16), 238.5),
        (car_agent(agents.SarsaLambda, [1.2], lam=0.92, trace="replacing"), 181.2),
    ],
)
def test_early_learning_on_mountain_car(agent, expected):
    data = study(envs.MountainCar(), agent, seeds=64, episodes=50, bins=1)
    assert_means(last_bin(data.episode_length), expected, 3)


def numpy_q_learning_on_mountain_car(runs, steps, alpha):
    """Whether each run reached the goal at each step."""
    rng, each_run, tiling = np.random.default_rng(0), np.arange(runs)[:, None], np.arange(8)
    w, goals = np.zeros((runs, 8, 12, 13, 3)), np.zeros((runs, steps), bool)

    def tiles(x, v):
        cells = ((x + 1.2) * 64 / 1.7).astype(int), ((v + 0.07) * 64 / 0.14).astype(int)
        return (
            each_run,
            tiling,
            (cells[0][:, None] + tiling) // 8,
            (cells[1][:, None] + 3 * tiling) // 8,
        )

    x, v = rng.uniform(-0.6, -0.4, runs), np.zeros(runs)
    for step in range(steps):
        here = tiles(x, v)
        q = w[here].sum(1)
        action = ((q == q.max(1, keepdims=True)) * rng.random(q.shape)).argmax(1)
        v = np.clip(v + 0.001 * (action - 1) - 0.0025 * np.cos(3 * x), -0.07, 0.07)
        x = np.clip(x + v, -1.2, 0.5)
        v, done = v * (x > -1.2), x >= 0.5
        error = -1 + ~done * w[tiles(x, v)].sum(1).max(1) - q[each_run[:, 0], action]
        w[*here, action[:, None]] += alpha * error[:, None]
        x, v, goals[:, step] = np.where(done, rng.uniform(-0.6, -0.4, runs), x), v * ~done, done
    return goals


def test_q_learning_on_mountain_car_has_the_curve_of_a_numpy_run():
    data = study(
        envs.MountainCar(), car_agent(agents.QLearning, [0.5]), seeds=256, steps=10_000, bins=5
    )
    theirs = numpy_q_learning_on_mountain_car(128, 10_000, 0.5 / 8).reshape(128, 5, -1).sum(-1)
    assert_means(data.terminations[0], theirs.mean(0), 3 * theirs.std(0) / np.sqrt(128))
    assert theirs[:, -1].mean() > 4 * theirs[:, 0].mean()


@pytest.mark.quick_compile(fused=True)
def test_five_state_walk():
    learners = {
        "td": agents.TD(0.05, initial_value=0.5),
        "faster": agents.TD(0.1, initial_value=0.5),
        "mc": agents.MonteCarlo(0.01, initial_value=0.5, visits="every"),
    }
    data = study(envs.RandomWalk(), learners, seeds=500, episodes=100, bins=1)
    assert_means(last_bin(data.value_error), [0.035, 0.055, 0.095], 0.005)


@pytest.mark.quick_compile(fused=True)
def test_nineteen_state_walk():
    settings = [(1, 0.8), (2, 0.6), (4, 0.38), (8, 0.22)]
    learners = {f"n={n}": agents.NStepTD(alpha, n=n) for n, alpha in settings}
    learners["forward view"] = agents.LambdaReturn(0.36, lam=0.8)
    data = study(envs.RandomWalk(19, left_reward=-1), learners, seeds=256, episodes=10)
    assert_means(data.value_error.mean("episode"), [0.347, 0.28, 0.267, 0.28, 0.26], 0.009)


def test_passive_learners_in_the_4x3_world():
    world = envs.World4x3()
    solution, start = rl.planning.value_iteration(world), world.state(1, 1)
    learners = {
        "direct": agents.MonteCarlo(policy=solution, visits="every"),
        "adp": agents.PassiveADP(solution),
        "td": agents.TD(schedules.Harmonic(scale=60, by="visit"), policy=solution),
    }
    data = study(world, learners, seeds=1024, episodes=100, bins=1, metrics=[], keep=["weights"])
    errors = data.weights.isel(feature=start) - solution.values[start]
    assert_allclose(np.sqrt((errors**2).mean("seed")), [0.033, 0.027, 0.048], rtol=0.15)


def test_active_learners_in_the_4x3_world():
    policy = policies.ExplorationFunction(sweep([0, 2]), sweep([1, 5]))
    data = study(
        envs.World4x3(),
        agents.ActiveADP(policy),
        seeds=256,
        episodes=100,
        bins=1,
        metrics=["policy_loss"],
    )
    greedy, exploring = (last_bin(data.policy_loss)[which, which].values for which in range(2))
    assert_allclose(np.percentile(greedy, [25, 50, 75]), [0.02, 0.235, 0.46], rtol=0.3, atol=0.02)
    assert_allclose(np.percentile(exploring, [50, 90]), [0, 0.037], atol=0.015)


def test_importance_sampling_in_blackjack():
    state = envs.Blackjack.state(13, 2, usable_ace=True)

    def squared_error(env, agent, agent_state):
        return (agent.values(env, agent_state, state) + 0.277204) ** 2

    agent = agents.MonteCarlo(
        policy=envs.Blackjack.sticking_on(20),
        behavior=policies.Uniform(),
        sampling=sweep(["ordinary", "weighted"]),
    )
    data = study(
        envs.Blackjack(start=state),
        agent,
        seeds=1024,
        episodes=100,
        bins=10,
        metrics=[squared_error],
    )
    assert_means(data.squared_error.sel(episode=10), [1.2, 0.55], 0.12)
    assert_means(data.squared_error.sel(episode=100), 0.1, 0.06)


def blackjack_return(choose):
    """A hand's expected return, if `choose` turns action values into state values."""
    model = jax.device_get(jax.jit(envs.Blackjack.model)(envs.Blackjack()))
    values = np.zeros(model.num_states)
    for _ in range(22):  # no hand is longer
        onward = model.reward + ~model.terminated * values[model.next_state]
        values = choose((model.probability * onward).sum(-1))
    return model.start_probability @ values[model.start_states]


@pytest.mark.parametrize(
    "options",
    [
        {"policy": policies.Greedy(), "exploring_starts": True},
        {"policy": policies.EpsilonGreedy(schedules.Harmonic(scale=10_000, by="episode"))},
        {"policy": policies.Greedy(), "behavior": policies.Uniform()},
    ],
)
def test_monte_carlo_control_nears_optimal_blackjack(options):
    agent = agents.MonteCarloControl(**options)
    table = final_weights(envs.Blackjack(), agent, episodes=200_000)
    tied = table == table.max(1, keepdims=True)
    best = blackjack_return(lambda values: values.max(1))
    loss = best - blackjack_return(lambda values: values.mean(1, where=tied))
    assert 0 <= loss < 0.01  # sticking only on 20 or 21 loses 0.307
