"""The Gaussian-process agents, in real runs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.agents.lookahead import look_ahead
from jaxrl_tab.covariances import Gaussian, StateAction
from scripts.benchmarks import gp_numpy, gp_tasks
from tests.gp_reference import episodes_of, gaussian, sparse_posterior
from tests.support import KEY, chain, play, random_mdp

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

NEAR_GOAL = rl.envs.ContinuousMaze(start=(0.5, 0.6), goal=(0, 0.8, 0.6, 1), max_episode_steps=12)
QUERIES = np.random.default_rng(0).random((20, 2))


def posterior(env, agent, state, observations):
    return np.array(jax.jit(jax.vmap(lambda seen: agent.posterior(env, state, seen)))(observations))


def expected(env, agent, covariance, episodes, queries):
    assert {len(points) - len(rewards) for points, rewards in episodes} == {0, 1}  # both endings
    settings = agent.noise, agent.noise_model, agent.threshold, agent.capacity
    return np.array(sparse_posterior(covariance, episodes, queries, env.gamma, *settings)[:2])


@pytest.mark.parametrize(
    "agent",
    [rl.agents.GPTD(), rl.agents.LookaheadGPTD(noise_model="deterministic", noise=0.5, optimism=1)],
    ids=["GPTD", "LookaheadGPTD"],
)
def test_state_values_equal_the_sparse_batch_posterior(agent):
    transitions, state = play(NEAR_GOAL, agent.replace(policy=rl.policies.Uniform()), 400)
    batch = expected(NEAR_GOAL, agent, gaussian(10, 0.2), episodes_of(transitions), QUERIES)
    np.testing.assert_allclose(posterior(NEAR_GOAL, agent, state, QUERIES), batch, atol=1e-3)


@pytest.mark.parametrize("model", ["deterministic", "monte_carlo"])
def test_action_values_equal_the_sparse_batch_posterior(model):
    def covariance(left, right):
        cosines = np.cos(np.pi / 4 * (left[:, 2:] - right[:, 2]))
        return gaussian(10, 0.2)(left[:, :2], right[:, :2]) * (1 + 0.9 * (cosines - 1) / 2)

    prior = StateAction(Gaussian(10, 0.2), actions="directions")
    agent = rl.agents.GPSarsa(prior, rl.policies.EpsilonGreedy(0.8), noise_model=model)
    transitions, state = play(NEAR_GOAL, agent, 400)
    pairs = np.array([[*query, action] for query in QUERIES for action in range(8)])
    batch = expected(NEAR_GOAL, agent, covariance, episodes_of(transitions, np.append), pairs)
    found = posterior(NEAR_GOAL, agent, state, QUERIES).reshape(2, -1)
    np.testing.assert_allclose(found, batch, atol=1e-3)


@pytest.mark.parametrize("model", ["deterministic", "monte_carlo"])
def test_one_state_visited_a_thousand_times_through_cut_offs(model):
    env = rl.envs.FiniteMDP([[[1.0]]], [1.0], gamma=0.9, max_episode_steps=5)
    agent = rl.agents.GPTD(Gaussian(100.0), noise=0.3, capacity=4, noise_model=model)
    run = rl.run(env, agent, KEY, steps=1000, bins=1)
    mean, variance = posterior(env, agent, run.agent_state, np.zeros(1, int))
    assert run.metrics["dictionary_size"] == 1
    assert run.metrics["dictionary_full"] == 0
    assert mean == pytest.approx(10, abs=0.01)
    assert 0 < variance < 0.02


def test_a_study_learns_a_table_and_shows_a_full_dictionary():
    env = chain([1.0, 2.0, 3.0, 4.0], gamma=0.5)
    prior = Gaussian(100.0, length=rl.sweep([0.2, 100.0]))
    data = rl.Study(env, rl.agents.GPTD(prior, capacity=4), seeds=1, steps=400, bins=2).run().data
    table, flat = data.isel(step=-1, seed=0).sel(length=0.2), data.sel(length=100)
    assert table.value_error < 1e-3
    assert (table.dictionary_size, table.dictionary_full) == (4, 1)
    assert (flat.dictionary_size == 1).all()
    assert not flat.dictionary_full.any()


def test_optimism_tries_what_greed_does_not():
    env = rl.envs.FiniteMDP(np.ones((1, 4, 1)), [[1.0, 2, 3, 4]], gamma=0.0)
    agent = rl.agents.GPSarsa(policy=rl.policies.Greedy(), optimism=rl.sweep([0, 3]), capacity=8)
    data = rl.Study(env, agent, seeds=40, steps=60, bins=2).run().data.isel(step=-1)
    assert data.dictionary_size.sel(optimism=0).max() <= 2  # two choices precede any learning
    assert (data.reward.sel(optimism=0) < 4).mean() > 0.3  # 9/16 miss the best in two tries
    assert data.reward.sel(optimism=3).min() > 3.8


def test_bounded_observations_are_scaled_to_the_unit_square():
    env, agent = rl.envs.MountainCar(), rl.agents.GPTD(capacity=2)
    state = rl.run(env, agent, KEY, steps=1).agent_state
    position, velocity = np.asarray(state.dictionary.points[0])
    assert 0.6 / 1.7 <= position <= 0.8 / 1.7
    assert velocity == pytest.approx(0.5)


def test_the_gradient_of_a_run_equals_finite_differences():
    def estimate(length):
        agent = rl.agents.GPTD(Gaussian(10.0, length), capacity=8)
        state = rl.run(NEAR_GOAL, agent, KEY, steps=30, bins=1).agent_state
        return agent.values(NEAR_GOAL, state, jnp.array([0.5, 0.7]))

    with jax.enable_x64(True):
        both = jax.jit(jax.value_and_grad(estimate))
        (below, _), (_, slope), (above, _) = (both(0.2 + h) for h in (-1e-6, 0.0, 1e-6))
        assert float(slope) == pytest.approx(float(above - below) / 2e-6, rel=1e-5)


def test_looking_ahead_through_a_model_is_a_bellman_backup():
    env, values = random_mdp(), np.arange(6.0)
    onward = np.where(env.terminated, 0, env.gamma * values)
    ahead = jax.vmap(lambda s: look_ahead(env, lambda seen: jnp.asarray(values)[seen], KEY, s))
    found, legal = np.array(jax.jit(ahead)(np.arange(6))), env.legal.astype(bool)
    backup = (env.probability * (env.reward + onward)).sum(-1)
    np.testing.assert_allclose(found[legal], backup[legal], atol=1e-5)


def test_looking_ahead_by_stepping_does_not_go_past_termination():
    env = rl.envs.ContinuousMaze(directions=4, veer=0, gamma=0.5)
    ahead = jax.jit(lambda here: look_ahead(env, lambda seen: 10 * seen[0], KEY, here))
    np.testing.assert_allclose(ahead(np.array([0.25, 0.85])), [0.75, 0.25, -1, 0.25], atol=1e-6)


class HalfSeen(rl.envs.MountainCar):
    def reset(self, key):
        _, state = super().reset(key)
        return state * jnp.array([1, 0]), state


BY_VISIT = rl.policies.EpsilonGreedy(rl.schedules.Harmonic(by="visit"))


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (lambda: rl.agents.LookaheadGPTD(), "to look ahead, HalfSeen needs"),
        (lambda: rl.agents.GPSarsa(policy=BY_VISIT), "GPSarsa.policy: needs visit counts"),
        (lambda: rl.agents.GPTD(StateAction()), "GPTD.covariance: must be of states"),
        (lambda: rl.agents.GPSarsa(StateAction(StateAction())), "StateAction.state"),
        (lambda: rl.agents.GPTD(capacity=10**6), "GPTD.capacity: .* at most 4,096"),
        (lambda: rl.agents.GPTD(noise=0), "GPTD.noise"),
    ],
)
def test_bad_settings_are_refused(agent, message):
    with pytest.raises(rl.ConfigError, match=message):
        rl.Study(HalfSeen(), agent(), steps=10)


def test_the_numpy_baseline_does_the_same_work():
    env, agent = rl.envs.ContinuousMaze(), rl.agents.GPTD()
    transitions, _ = play(NEAR_GOAL, agent, 400)
    learner = gp_numpy.GPTD(agent.capacity, 10, 0.2)
    for t, begins in zip(transitions, [True] + [t.last for t in transitions], strict=False):
        if begins:
            learner.begin(t.s)
        learner.learn(t.r, 0.0 if t.terminated else env.gamma, t.s2)
    learner.threshold = np.inf
    mean, _ = expected(env, agent, gaussian(10, 0.2), episodes_of(transitions), QUERIES)
    np.testing.assert_allclose(
        [learner.features(*q) @ learner.mean for q in QUERIES], mean, atol=1e-3
    )


@pytest.mark.quick_compile
def test_gptd_beats_tuned_td_on_mountain_car():
    found = gp_tasks.mountain_car(seeds=32, tiles=[1])  # the best of 1 to 8 in the full task
    assert found["GPTD's error"] <= 0.85 * found["tuned TD(0)'s error"]


@pytest.mark.quick_compile
def test_gpsarsa_solves_the_maze():
    found = gp_tasks.maze(seeds=16)
    assert found["greedy arrivals"] >= 0.85
    assert found["random arrivals"] < 0.1


@pytest.mark.quick_compile(False)
def test_lookahead_teaches_the_arm_to_reach():
    found = gp_tasks.octopus(seeds=16)
    assert found["greedy arrivals"] >= 0.8
    assert found["greedy steps"] <= found["random steps"] / 2
