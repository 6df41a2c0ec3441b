"""Bandit agents for bounded rewards and for contexts, against their rules in NumPy."""

import jax
import numpy as np
import pytest
from scipy import optimize, special

import jaxrl_tab as rl
from jaxrl_tab import agents, envs
from tests.support import KEY, chain, random_mdp

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

TWO_ARMS = envs.BernoulliBandit(means=[0.5, 0.4])


def logged(env, agent, *, seeds, steps, seen=("action", "reward", "probability")):
    """Each run's curves by `[seed, step]`, with the parts of its transitions that are `seen`."""

    def part(name):
        axes = ("entry",) if name == "observation" else ()
        return rl.Metric(
            f"its_{name}", each_step=lambda e, s, step, r: getattr(step, name), axes=axes
        )

    metrics = ["regret", *map(part, seen)]
    study = rl.Study(
        env, agent, seeds=seeds, steps=steps, bins=steps, metrics=metrics, keep=["weights"]
    )
    data = study.run(workers=1).data
    assert not data.diverged.any()
    return data


def pulls_of(run):
    return zip(run.its_action.values.astype(int), run.its_reward.values.astype(float), strict=True)


def assert_regret(data, reference):
    """`reference` is from 2,000 runs of a separate program."""
    regret = data.regret.sum("step").values
    np.testing.assert_allclose(regret, 0.1 * data.its_action.sum("step"), rtol=1e-4)
    assert abs(regret.mean() - reference) < 4 * regret.std() * np.sqrt(1 / len(regret) + 1 / 2000)


def kl_bound(mean, divergence):
    def excess(q):
        return special.rel_entr(mean, q) + special.rel_entr(1 - mean, 1 - q) - divergence

    top = 1 - 1e-12
    return 1.0 if mean > top or excess(top) < 0 else optimize.brentq(excess, mean, top, xtol=1e-15)


@pytest.mark.parametrize(("x64", "tolerance"), [(False, 4e-7), (True, 1e-11)])
def test_the_kl_bound_is_the_root(x64, tolerance):
    means, divergences = np.meshgrid([0, 1e-4, 0.34, 0.5, 0.98, 1], [0, 1e-7, 0.01, 0.08, 0.2, 40])
    with jax.enable_x64(x64):
        bounds = np.asarray(jax.jit(rl.kernels.kl_upper_bound)(means, divergences))
    np.testing.assert_allclose(bounds, np.vectorize(kl_bound)(means, divergences), 0, tolerance)
    assert bounds[4, 3] == pytest.approx(0.787089, abs=1e-6)


def test_beta_thompson_sampling():
    data = logged(TWO_ARMS, agents.BetaThompsonSampling(), seeds=512, steps=1000)
    assert_regret(data, 11.6)
    actions, rewards = data.its_action.values, data.its_reward.values
    pulled = actions[..., None] == np.arange(2)
    wins, pulls = (pulled * rewards[..., None]).sum(1), pulled.sum(1)
    np.testing.assert_allclose(data.weights[:, 0], (1 + wins) / (2 + pulls), rtol=1e-6)
    # The first arm has chance 2/3 after a win, and 1/3 after a loss.
    assert np.mean((actions[:, 1] == actions[:, 0]) == rewards[:, 0]) == pytest.approx(2 / 3, 0.1)


def test_kl_ucb():
    data = logged(TWO_ARMS, agents.KLUCB(), seeds=512, steps=1000)
    assert_regret(data, 13.3)
    assert data.its_action[:, 0].mean() == pytest.approx(0.5, abs=0.1)
    wins, pulls = np.zeros((2, 2))
    for t, (arm, reward) in enumerate(pulls_of(data.isel(seed=0))):
        bounds = [
            kl_bound(w / n, np.log(t) / n) if n else 2 for w, n in zip(wins, pulls, strict=True)
        ]
        assert bounds[arm] > max(bounds) - 1e-6
        wins[arm] += reward
        pulls[arm] += 1
    np.testing.assert_allclose(data.weights[0, 0], wins / pulls, rtol=1e-6)


def test_exp3():
    data = logged(TWO_ARMS, agents.Exp3(), seeds=512, steps=1000)
    assert_regret(data, 23.1)
    weights, expected = np.ones(2), []
    for arm, reward in pulls_of(data.isel(seed=0)):
        expected.append(0.9 * weights[arm] / weights.sum() + 0.1 / 2)
        weights[arm] *= np.exp(0.1 * reward / (expected[-1] * 2))
    np.testing.assert_allclose(data.its_probability[0], expected, rtol=1e-4)
    np.testing.assert_allclose(data.weights[0, 0], weights / weights.sum(), rtol=1e-3)
    assert data.its_probability[:, 1].max() == pytest.approx(0.522481, abs=1e-6)


def after_rewards(agent, rewards, start=lambda state: state):
    """The weight of the one arm of a task, and the state, after it has paid these `rewards`."""

    def learn(state, inputs):
        key, reward = inputs
        step = rl.Transition(0, 0, reward, 0, 0.0, False, False, 1.0, None)
        return agent.learn(env, state, key, step), None

    def run(rewards):
        inputs = jax.random.split(KEY, len(rewards)), rewards
        state, _ = jax.lax.scan(learn, start(agent.init(env, KEY)), inputs)
        return agent.weights(state)[0, 0], state

    env = envs.BernoulliBandit(1)
    return jax.jit(run)(np.array(rewards, np.float32))


@pytest.mark.parametrize("cls", [agents.BetaThompsonSampling, agents.KLUCB, agents.Exp3])
def test_a_reward_out_of_range_is_refused_or_else_ends_in_divergence(cls):
    with pytest.raises(rl.ConfigError, match=r"\.low: .* Bandit range from -inf to inf; widen"):
        rl.Study(envs.Bandit(), cls(), steps=1)
    with pytest.raises(rl.ConfigError, match=r"\.high: rewards must be from 0 to 1, .* to 2;"):
        rl.Study(chain([0.5, 2.0]), cls(), steps=1)
    rl.Study(chain([0.5, 2.0]), cls(high=2), steps=1)
    rl.Study(random_mdp(), cls(clip=True), steps=1)
    assert not np.isfinite(after_rewards(cls(), [0.5, -0.1, 0.5])[0])


def test_rewards_are_scaled_and_clipped_and_counted_past_two_to_the_24():
    def aged(state):
        return state._replace(pulls=state.pulls + 2**25, wins=state.wins + 2**24)

    mean, state = after_rewards(agents.KLUCB(low=-2, high=2, clip=True), [-1, 9, -9, 1, 0], aged)
    assert [x.item() for x in state] == [2**25 + 5, 2**24 + 2, 0.5]
    assert mean == pytest.approx(0, abs=1e-6)
    mean, _ = after_rewards(agents.BetaThompsonSampling(high=10), [3] * 4000)
    assert mean == pytest.approx(3, abs=0.3)


def contextual(env, agent, seeds):
    seen = "action", "reward", "observation"
    return logged(env, agent, seeds=seeds, steps=60, seen=seen)


def posteriors(run, agent, arms):
    """For each step: the arm pulled, all arms' x, and the mean and covariance of their scores."""
    contexts = run.its_observation.values.astype(float)
    size = contexts.shape[1] // arms if agent.shared else contexts.shape[1] * arms
    a, b = agent.regularization * np.eye(size), np.zeros(size)
    for context, (arm, reward) in zip(contexts, pulls_of(run), strict=True):
        x = context.reshape(arms, -1) if agent.shared else np.kron(np.eye(arms), context)
        yield arm, x, x @ np.linalg.solve(a, b), agent.c**2 * x @ np.linalg.solve(a, x.T)
        a, b = a + np.outer(x[arm], x[arm]), b + reward * x[arm]
    np.testing.assert_allclose(run.weights.values.T.ravel(), np.linalg.solve(a, b), 1e-4, 1e-5)


@pytest.mark.parametrize("shared", [False, True])
def test_lin_ucb_on_a_linear_task(shared):
    truth = np.random.default_rng(0).normal(size=(2,) if shared else (2, 3))
    env = envs.LinearBandit(3, 2, shared, truth, noise=0.5)
    agent = agents.LinUCB(c=1.5, regularization=0.5, shared=shared)
    run, noises = contextual(env, agent, 1).isel(seed=0), []
    for t, (arm, x, means, covariance) in enumerate(posteriors(run, agent, 3)):
        bounds, true_means = means + np.sqrt(np.diag(covariance)), x @ truth.T.ravel()
        assert bounds[arm] > bounds.max() - 1e-5
        assert run.regret.values[t] == pytest.approx(true_means.max() - true_means[arm], abs=1e-5)
        noises.append(run.its_reward.values[t] - true_means[arm])
    assert np.std(noises) == pytest.approx(0.5, abs=0.15)


def test_linear_thompson_sampling_on_labels_pulls_each_arm_as_often_as_it_may_be_best():
    contexts = np.random.default_rng(0).normal(size=(30, 2))
    labels = contexts[:, 0] > contexts[:, 1] ** 2
    agent = agents.LinearThompsonSampling(c=2.0)
    data = contextual(envs.DataBandit(contexts, labels=labels), agent, 32)
    rows = abs(data.its_observation.values[..., :1] - contexts[:, 0]).argmin(-1)
    assert len(np.unique(rows)) == 30
    np.testing.assert_array_equal(data.its_reward, data.its_action == labels[rows])
    np.testing.assert_array_equal(data.regret, 1 - data.its_reward)

    took_best, chances = [], []
    for seed in range(32):
        for arm, _, means, covariance in posteriors(data.isel(seed=seed), agent, 2):
            took_best.append(arm == (means[1] > means[0]))
            chances.append(special.ndtr(abs(means[0] - means[1]) / np.sqrt(np.trace(covariance))))
    assert np.mean(took_best) == pytest.approx(np.mean(chances), abs=0.035)


def test_a_worked_case_with_shared_weights():
    env, draws = envs.LinearBandit(2, 2, shared=True), 20_000
    ucb, thompson = agents.LinUCB(shared=True), agents.LinearThompsonSampling(shared=True)

    @jax.jit
    def worked():
        state = ucb.init(env, KEY)
        for context, reward in (([1.0, 0, 1, 0], 1), ([1.0, 1, 1, 1], 0)):
            action, _, memo = ucb.act(env, state, KEY, np.array(context), None)
            step = rl.Transition(None, action, reward, *[None] * 6, memo)
            state = ucb.learn(env, state, KEY, step)
        units = np.eye(2)
        scores = ucb.scores(KEY, state.ridge.means(units), state.ridge.spreads(units))
        act = jax.vmap(lambda key: thompson.act(env, state, key, units.ravel(), None).action)
        return ucb.weights(state), scores, act(jax.random.split(KEY, draws))

    weights, scores, actions = jax.device_get(worked())
    np.testing.assert_allclose(weights, [0.4, -0.2], atol=1e-6)
    np.testing.assert_allclose(scores, [1.032456, 0.574597], atol=1e-6)
    assert np.mean(actions == 0) == pytest.approx(0.693955, abs=4 * 0.46 / np.sqrt(draws))


def test_a_table_of_rewards_pays_its_entries():
    env = envs.DataBandit([[0.0], [1.0]], rewards=[[1, 2, 3], [6, 5, 4]])
    paid = jax.jit(lambda row, arm: (env.step(KEY, row, arm)[2], env.regret(row, arm)))
    assert (env.num_actions, paid(1, 2), paid(0, 2)) == (3, (4, 2), (3, 0))


ROWS = np.zeros((2, 3))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: envs.BernoulliBandit(means=[0.5, 1.5]), "means: are chances.* 1.5"),
        (lambda: envs.LinearBandit(weights=ROWS), r"weights: must have shape \(5, 4\)"),
        (lambda: envs.DataBandit([1, 2], labels=[0, 1]), r"contexts: must be \[row, dimension\]"),
        (lambda: envs.DataBandit(ROWS), "rewards: give either"),
        (lambda: envs.DataBandit(ROWS, rewards=[1, 2]), r"rewards: must be \[2 rows, arm\]"),
        (lambda: envs.DataBandit(ROWS, labels=[0]), "labels: need one for each of 2 rows"),
        (lambda: envs.DataBandit(ROWS, labels=[-1, 1]), "labels: must be whole .* -1"),
        (lambda: envs.DataBandit(ROWS, labels=[0.5, 1]), "labels: must be whole .* 0.5"),
        (lambda: agents.Exp3(low=1), "high: must exceed low"),
        (lambda: agents.KLUCB().check(envs.LinearBandit()), "needs discrete states"),
        (lambda: agents.LinUCB(shared=True).check(envs.LinearBandit()), "shared: 5 features"),
        (lambda: agents.LinUCB().check(envs.LinearBandit(9, 4000)), "features: are 4,000"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(rl.ConfigError, match=message):
        make()
