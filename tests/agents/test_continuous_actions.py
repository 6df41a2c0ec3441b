"""Continuous actions: the Gaussian agents, LQR, and all that a box of actions passes through."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import linalg, stats

import jaxrl_tab as rl
from jaxrl_tab.agents import TD, GaussianActorCritic, GaussianReinforce
from jaxrl_tab.agents.gaussian_policy import gaussian_score
from jaxrl_tab.checking.pairing import traced_shapes
from jaxrl_tab.envs import LQR, Switching
from jaxrl_tab.features import Monomials
from jaxrl_tab.policies import GaussianNoise, Uniform
from tests.support import KEY

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

MASS = LQR(dynamics=[[1, 1], [0, 1]], control=[[0], [1]])
LINEAR = {"features": Monomials(1), "critic_features": Monomials(2)}
TABLE = rl.features.Tabular()


class Dials(rl.Environment):
    """Pays the sum of the action that it gets, and ends if the first entry is at its bound."""

    observation_space = rl.Discrete(3)
    action_space = rl.Box((-1.0, 0.0), (1.0, math.inf))

    def reset(self, key):
        return jnp.int32(0), jnp.int32(0)

    def step(self, key, place, action):
        place = (place + 1) % 3
        return place, place, action.sum(), action[0] >= 1


class Constant(rl.Agent):
    action: tuple = rl.fields.static((5.0, -5.0))
    action_spaces = (rl.Box,)

    def init(self, env, key):
        return jnp.zeros(1)

    def act(self, env, state, key, observation, clock):
        return rl.Decision(jnp.array(self.action), jnp.ones(()))

    def learn(self, env, state, key, step):
        return state

    def weights(self, state):
        return state


def transcription(agent, steps, gamma, features, critic_features, is_episodic):
    """The boxes of sections 13.4 and 13.5, with the policy of 13.7. Gives θ and each density."""
    size, dimensions = len(features(steps.observation.values[0])), steps.action.shape[1]
    theta = np.zeros((size, 2 * dimensions))
    w = np.zeros(len(critic_features(steps.observation.values[0])))
    z_theta, z_w, importance, episode, densities = 0, 0, 1, [], []
    names = "observation", "action", "reward", "next_observation", "terminated", "truncated"
    for s, a, reward, following, terminated, truncated in zip(
        *(steps[name].values for name in names), strict=True
    ):
        x, y, a = features(s), critic_features(s), a.astype(float)
        mean, log_scale = np.split(x @ theta, 2)
        std = agent.initial_std * np.exp(log_scale)
        densities.append(stats.norm.pdf(a, mean, std).prod())
        by_std = agent.std_rate * ((a - mean) ** 2 / std**2 - 1)
        score = importance * np.outer(x, np.append((a - mean) / std**2, by_std))
        rest, importance = 0 if terminated else w @ critic_features(following), importance * gamma
        episode.append((score, y, reward, w @ y))
        if not is_episodic:
            error = reward + gamma * rest - w @ y
            z_theta, z_w = gamma * agent.lam * z_theta + score, gamma * agent.lam * z_w + y
            theta, w = theta + agent.alpha * error * z_theta, w + agent.critic_alpha * error * z_w
        if terminated or truncated:
            for score, y, reward, baseline in reversed(episode * is_episodic):
                rest = reward + gamma * rest
                theta = theta + agent.alpha * (rest - baseline) * score
                w = w + agent.critic_alpha * (rest - baseline) * y
            z_theta, z_w, importance, episode = 0, 0, 1, []
    return theta, densities


def test_the_score_has_the_worked_values():
    assert gaussian_score(mean=1.0, std=2.0, action=2.0) == (0.25, -0.75)


def test_lqr_has_the_reference_solutions():
    scalar, mass = LQR().solve(), MASS.solve()
    np.testing.assert_allclose(scalar.cost_matrix, [[1.588403]], atol=1e-6)
    np.testing.assert_allclose(scalar.gain, [[0.588403]], atol=1e-6)
    expected = [[2.701036, 2.089218], [2.089218, 4.270953]]
    np.testing.assert_allclose(mass.cost_matrix, expected, atol=1e-6)
    np.testing.assert_allclose(mass.gain, [[0.388182, 1.181735]], atol=1e-6)
    assert LQR(gamma=0).solve().gain == 0
    assert (LQR(gamma=1).solve().noise_cost, LQR(gamma=1, noise=0).solve().noise_cost) == (
        np.inf,
        0,
    )


def test_a_general_lqr_meets_scipy_and_the_bellman_equation_even_when_traced():
    rng, gamma = np.random.default_rng(0), 0.95
    a, b, noise, root = (rng.normal(size=(3, n)) for n in (3, 2, 3, 2))
    q, r, x, u = root @ root.T, np.array([[2, 1], [1, 3]]), rng.normal(size=3), rng.normal(size=2)
    env = LQR(a, b, q, r, noise, gamma=gamma)
    p = linalg.solve_discrete_are(gamma**0.5 * a, gamma**0.5 * b, q, r)
    np.testing.assert_allclose(env.solve().cost_matrix, p, rtol=1e-9)

    @jax.jit
    def shortfall_and_regret(env):
        best = env.solve()
        mean, _, reward, _ = env.replace(noise=0.0).step(KEY, x, u)
        expected = best.value(mean) - np.trace(p @ noise @ noise.T)
        return best.value(x) - reward - gamma * expected, best.regret(x, u)

    np.testing.assert_allclose(*shortfall_and_regret(env), rtol=1e-3)


def test_reinforce_follows_its_box_and_finds_the_optimal_gain():
    agent = GaussianReinforce(alpha=1e-4, critic_alpha=1e-4, initial_std=0.7, std_rate=0, **LINEAR)
    metrics = ["regret", rl.EvaluationReturn(episodes=200, discounted=True)]
    options = {"seeds": 8, "steps": 12_000, "bins": 4, "metrics": metrics, "keep": ["weights"]}
    study = rl.Study(LQR(), agent, **options)
    assert study.plan().engines == ("fused",)
    result = study.run(workers=1)
    data, steps, best = result.data, result.replay(seed=0), LQR().solve()
    theta, densities = transcription(
        agent,
        steps,
        0.9,
        lambda x: np.array([1, *x], float),
        lambda x: np.array([1, *x, *x**2], float),
        is_episodic=True,
    )
    np.testing.assert_allclose(data.weights[0], theta, atol=1e-4)
    np.testing.assert_allclose(steps.probability, densities, rtol=2e-3)

    assert data.weights[:, 1, 0].mean() == pytest.approx(-best.gain.item(), abs=0.06)
    shortfalls = best.curvature * (steps.action.values + best.gain * steps.observation.values) ** 2
    np.testing.assert_allclose(data.regret[0], shortfalls.reshape(4, -1).mean(1), rtol=1e-4)
    optimum = -best.cost_matrix.item() - best.noise_cost * (1 - 0.9**9)  # over ten steps
    assert data.evaluation_return[:, -1].mean() == pytest.approx(optimum, rel=0.1)


def test_actor_critic_follows_its_box_and_only_the_task_gets_clipped_actions(tmp_path):
    env = Dials(gamma=0.9, max_episode_steps=4)
    agent = GaussianActorCritic(
        0.005, TABLE, critic_alpha=0.1, lam=0.7, initial_std=1.1, std_rate=0.5
    )
    metrics = [rl.EvaluationReturn(episodes=1)]
    options = {"seeds": 1, "steps": 200, "bins": 1, "metrics": metrics, "keep": ["weights"]}
    with jax.enable_x64():
        rl.Study(env, agent, **options).run(tmp_path, workers=1)
        result = rl.load(tmp_path)
        steps = result.replay(seed=0)
    one_hot = np.eye(3).__getitem__
    theta, densities = transcription(agent, steps, 0.9, one_hot, one_hot, is_episodic=False)
    np.testing.assert_allclose(result.data.weights[0], theta, atol=1e-12)
    np.testing.assert_allclose(steps.probability, densities, rtol=1e-10)

    assert steps.terminated.any()
    assert steps.truncated.any()
    assert steps.action.min() < -1
    np.testing.assert_allclose(steps.reward, steps.action.values.clip(*env.action_space).sum(1))
    greedy = theta[[0, 1, 2, 0], :2].clip(*env.action_space)
    assert result.data.evaluation_return.item() == pytest.approx(greedy.sum())


def test_prediction_finds_the_values_of_a_controller_in_the_task_in_force():
    first, second = LQR(dynamics=0.2, noise=0, max_episode_steps=1), LQR(noise=0)
    env = Switching([first, second], at=[1000], max_episode_steps=1)
    gain = LQR().solve().gain.item()
    agent = TD(alpha=0.02, features=Monomials(2, constant=False), policy=lambda x: -gain * x[0])
    run = rl.run(env, agent, KEY, steps=3000, bins=3, metrics=["regret"])
    np.testing.assert_allclose(agent.weights(run.agent_state), [0, -1.588403], atol=1e-4)
    assert run.metrics["regret"][0] > 0.1
    assert run.metrics["regret"][1] < 1e-10


def test_collect_logs_actions_as_drawn_with_their_densities():
    policy = GaussianNoise(lambda place: jnp.array([place, -1.0]), std=0.5)
    log = jax.device_get(rl.collect(Dials(), policy, KEY, steps=500))
    noise = log.action - np.stack([log.observation, np.full(500, -1)], 1)
    assert stats.kstest(noise.ravel() / 0.5, "norm").pvalue > 0.01
    np.testing.assert_allclose(log.probability, stats.norm.pdf(noise, 0, 0.5).prod(1), rtol=1e-4)
    np.testing.assert_allclose(log.reward, log.action.clip(*Dials.action_space).sum(1), atol=1e-6)


def test_uniform_fills_a_box():
    def sample(key):
        return Uniform().sample(key, None, rl.Box((-1, 2, 7), (1, 6, 7)))

    actions, density, _ = jax.device_get(jax.jit(jax.vmap(sample))(jax.random.split(KEY, 500)))
    np.testing.assert_allclose([actions.min(0), actions.max(0)], [(-1, 2, 7), (1, 6, 7)], atol=0.05)
    assert (density == 1 / 8).all()


def test_gymnasium_gets_a_box_and_its_actions_are_clipped():
    gymnasium = pytest.importorskip("gymnasium")
    env = rl.envs.to_gymnasium(Dials())
    assert env.action_space == gymnasium.spaces.Box(*np.array(Dials.action_space, np.float32))
    env.reset(seed=0)
    assert env.step([-3, 2.5])[1] == 1.5
    for action, message in (([1], r"action: must have shape \(2,\)"), ([0, np.nan], "finite")):
        with pytest.raises(rl.ConfigError, match=message):
            env.step(action)


def test_check_plays_a_continuous_agent_in_a_task_of_its_own():
    with pytest.raises(rl.ConfigError, match=r"Constant\.act: an action must be finite"):
        rl.check(Constant((0.0, math.nan)))


def test_a_sweep_of_numbers_for_matrices_needs_one_program():
    agent = GaussianActorCritic(initial_std=rl.sweep([0.5, 1]), **LINEAR)
    study = rl.Study(LQR(dynamics=rl.sweep([0.5, 1])), agent, steps=10)
    assert study.plan().compiles == 1


def test_an_optimizer_and_large_sparse_features_keep_their_types():
    tiles = rl.features.TileCoding(low=-3, high=3)
    agent = GaussianReinforce(features=tiles, critic_features=Monomials(2), optimizer="adam")
    with jax.numpy_rank_promotion("raise"):
        shapes = traced_shapes(MASS, agent)
    assert shapes.agent_state.critic.table.shape == (6, 1)
    assert shapes.agent_state.weights.table.shape == (tiles.size(MASS), 2)


class Backwards(Dials):
    action_space = rl.Box((1.0,), (0.0,))


class Masked(Dials):
    def legal_actions(self, observation):
        return jnp.ones(2, bool)


class Miscounted(Dials):
    action_space, num_actions = rl.Discrete(2), 3


class Oversized(rl.features.Features):
    def size(self, env):
        return 1

    def encode(self, env, observation, drawn=None):
        return rl.features.Active(vector=jnp.ones(2))


def _study(env, agent, *metrics):
    return lambda: rl.Study(env, agent, steps=10, metrics=metrics)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (_study(LQR(), rl.agents.Sarsa()), "Sarsa needs discrete actions, and LQR has continuous"),
        (_study(Dials(), rl.agents.ActorCritic()), "use GaussianActorCritic"),
        (_study(rl.envs.Bandit(), GaussianReinforce()), "needs continuous actions, and Bandit"),
        (_study(rl.envs.Bandit(), TD(policy=GaussianNoise(abs))), "GaussianNoise: needs contin"),
        (_study(Dials(), GaussianReinforce(features=TABLE)), "max_episode_steps: must be set"),
        (
            _study(Dials(), GaussianActorCritic(features=TABLE, initial_weights=[[0]])),
            r"shape \(3, 4\)",
        ),
        (_study(Dials(), GaussianActorCritic(**LINEAR)), "needs continuous observations"),
        (
            _study(Dials(), GaussianActorCritic(features=TABLE, critic_features=Oversized())),
            "Oversized.encode",
        ),
        (_study(Dials(), TD()), "Uniform: needs bounds"),
        (_study(Dials(), TD(policy=[0, 0, 0])), "cannot list continuous actions"),
        (_study(Dials(), TD(policy=abs)), r"Rule.function: the action must be .* shape \[2\]"),
        (_study(Dials(), TD(policy=abs, behavior=Uniform())), "behavior: must be None"),
        (_study(Dials(), Constant((1, 2))), r"Constant.act: .* shape \[2\] of real type"),
        (_study(Dials(), Constant(), "evaluation_return"), "needs Constant.greedy_action"),
        (_study(Dials(), Constant(), "regret"), "regret is exact, but Dials has no finite model"),
        (_study(LQR(), GaussianReinforce(**LINEAR), "optimal_action"), "optimal_action is exact"),
        (_study(Backwards(), Constant()), "action_space: needs a low and a high bound"),
        (_study(Masked(), Constant()), "legal_actions: must give None"),
        (_study(Miscounted(), TD()), "num_actions: is 3, but action_space is"),
        (lambda: Switching([Dials(), Backwards()], at=[5]), "must have the same action space"),
        (lambda: LQR().num_actions, "needs discrete actions, and LQR has continuous"),
        (lambda: LQR(np.eye(2), np.ones((3, 1))), r"control: .* shape \(2, 1\)"),
        (lambda: LQR(action_cost=0), "action_cost: must be symmetric and positive definite"),
        (lambda: LQR(state_cost=[[1, 1], [0, 1]]), "state_cost: must be symmetric"),
        (LQR(dynamics=2, control=0).solve, "no policy has a finite cost"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(rl.ConfigError, match=message):
        attempt()


@pytest.mark.gymnax
def test_gymnaxs_pendulum_takes_the_same_step_and_its_bounds_follow_its_parameters():
    import gymnax

    ours, (theirs, params) = (
        rl.envs.from_gymnax("Pendulum-v1", max_torque=3.0),
        gymnax.make("Pendulum-v1"),
    )
    assert ours.action_space == rl.Box((-3.0,), (3.0,))

    @jax.jit
    def both(action):
        state = ours.reset(KEY)[1]
        expected = theirs.step_env(KEY, state, action, params.replace(max_torque=3.0))
        return ours.step(KEY, state, action), expected

    found, expected = both(np.array([2.5], np.float32))
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-6)
    assert found[2] == pytest.approx(expected[2])
