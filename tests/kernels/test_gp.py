"""Regression, batch GPTD and online GPTD against worked values and independent solutions."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

import jaxrl_tab as rl
from jaxrl_tab import kernels
from jaxrl_tab.covariances import Gaussian, Polynomial, StateAction
from tests.gp_reference import gaussian, sparse_posterior
from tests.support import KEY

pytestmark = pytest.mark.quick_compile

with_usual_rounding = pytest.mark.quick_compile(False)  # untuned code sums in another order
both_models = pytest.mark.parametrize("model", ["deterministic", "monte_carlo"])
QUERIES = np.array([0, 1.5, 4])
EPISODES = [(np.array([0.0, 1, 2]), [1, 0, 2]), (np.array([0.1, 1.5, 3]), [-1, 1])]
WORKED = {  # the means, then the variances
    "regression": [0.641466, 0.910551, 0.295687, 0.182742, 0.160172, 0.981938],
    "deterministic": [0.974205, 1.447714, -0.044029, 0.249994, 0.183497, 0.742687],
    "sparse deterministic": [0.966155, 1.461539, -0.092494, 0.253280, 0.184048, 0.739579],
    "monte_carlo": [1.671155, 1.963336, 0.513997, 0.133285, 0.120759, 0.741864],
    "sparse monte_carlo": [1.677546, 1.937385, 0.515808, 0.133922, 0.125650, 0.742178],
}


def steps_of(episodes, gamma):
    """Points, rewards, discounts, next points and last flags. A terminal point is far away."""
    steps = []
    for points, rewards in episodes:
        for t, reward in enumerate(rewards):
            terminal = t + 1 == len(points)
            following = points[t] + 9 if terminal else points[t + 1]
            discount = 0.0 if terminal else gamma
            steps.append((points[t], float(reward), discount, following, t + 1 == len(rewards)))
    return [np.array(column) for column in zip(*steps, strict=True)]


@functools.partial(jax.jit, static_argnames="model")
def batch(covariance, steps, queries, noise, model):
    fit = kernels.batch_gptd(covariance, *steps[:4], last=steps[4], noise=noise, noise_model=model)
    return kernels.gp_predict(covariance, fit, queries)


@functools.partial(jax.jit, static_argnames=("model", "capacity"))
def online(covariance, steps, queries, noise, model, threshold, capacity):
    def update(state, step):
        options = {"last": step[4], "noise": noise, "threshold": threshold, "noise_model": model}
        return kernels.gptd_update(covariance, state, *step[:4], **options), None

    state, _ = jax.lax.scan(update, kernels.gptd_prior(steps[0][0], capacity), steps)
    return *jax.vmap(lambda x: kernels.gptd_predict(covariance, state, x))(queries), state


@jax.jit
def regression(covariance, points, targets, noise, queries):
    fit = kernels.gp_regression(covariance, points, targets, noise)
    return *kernels.gp_predict(covariance, fit, queries), fit.log_evidence


def wanderings(seed, steps=500, stride=0.1):
    """Random walks in the unit square, of which about half are cut off."""
    rng, episodes = np.random.default_rng(seed), []
    while steps:
        length = min(int(rng.integers(1, 40)), steps)
        moves = rng.normal(0, stride, (length + rng.integers(2), 2))
        points = abs((rng.random(2) + moves.cumsum(0) + 1) % 2 - 1).astype(np.float32)
        episodes.append((points.astype(float), rng.normal(-1, 1, length)))
        steps -= length
    return episodes, rng.random((50, 2))


def test_worked_regression():
    *found, evidence = regression(Gaussian(), np.arange(3), np.array([1, 0, 2]), 0.5, QUERIES)
    np.testing.assert_allclose(np.ravel(found), WORKED["regression"], atol=2e-6)
    assert evidence == pytest.approx(-5.857376, abs=2e-6)


@pytest.mark.parametrize("noise", [0.3, 1e-4])
@with_usual_rounding
def test_regression_on_repeated_points(noise):
    points = np.tile([0.0, 1, 2.5], 10)
    targets = np.sin(points) + np.random.default_rng(0).normal(0, 0.1, 30)
    fit = GaussianProcessRegressor(sk.RBF(1.0), alpha=noise**2, optimizer=None)
    fit.fit(points[:, None], targets)
    mean, spread = fit.predict(QUERIES[:, None], return_std=True)
    *found, evidence = regression(Gaussian(), points, targets, noise, QUERIES)
    np.testing.assert_allclose(found, [mean, spread**2], atol=1e-5)
    assert evidence == pytest.approx(fit.log_marginal_likelihood_value_, rel=1e-4)


@pytest.mark.parametrize("noise", [1e-4, 0.0])
def test_regression_on_crowded_points(noise):
    points, queries = np.linspace(0, 1, 30), np.array([0, 0.4, 0.9])
    mean, variance, evidence = regression(Gaussian(), points, np.sin(points), noise, queries)
    np.testing.assert_allclose([mean, variance], [np.sin(queries), np.zeros(3)], atol=2e-3)
    assert np.isfinite(evidence)


@both_models
def test_gptd_on_repeated_steps_with_little_noise(model):
    steps, states = steps_of([(np.array([0.0, 1]), [1, 2])] * 40, 0.5), np.array([0.0, 1])
    for mean, *_ in (
        batch(Gaussian(), steps, states, 1e-4, model),
        online(Gaussian(), steps, states, 1e-4, model, 0.1, 8),
    ):
        np.testing.assert_allclose(mean, [2, 2], atol=1e-3)


@both_models
def test_worked_gptd(model):
    steps = steps_of(EPISODES, 0.9)
    with jax.enable_x64(True):
        exact = batch(Gaussian(), steps, QUERIES, 0.5, model)
        *dense, _ = online(Gaussian(), steps, QUERIES, 0.5, model, 0.0, 8)
        *sparse, state = online(Gaussian(), steps, QUERIES, 0.5, model, 0.1, 8)
    np.testing.assert_allclose(np.ravel(exact), WORKED[model], atol=5e-7)
    np.testing.assert_allclose(np.ravel(dense), WORKED[model], atol=5e-7)
    np.testing.assert_allclose(np.ravel(sparse), WORKED[f"sparse {model}"], atol=5e-7)
    assert np.asarray(state.dictionary.points)[: int(state.dictionary.size)].tolist() == [
        0,
        1,
        2,
        3,
    ]


@both_models
@pytest.mark.parametrize("capacity", [20, 80])
@pytest.mark.parametrize(("stride", "relative"), [(1.0, 0), (0.1, 1e-4)], ids=["spread", "crowded"])
@with_usual_rounding
def test_online_equals_the_sparse_batch_posterior_in_float32(model, capacity, stride, relative):
    """Short strides crowd the dictionary, and then rounding the covariances alone costs 8e-4."""
    for seed, gamma in enumerate([0.9, 1.0] * 3):
        episodes, queries = wanderings(seed, stride=stride)
        settings = 1.0, model, 0.1, capacity
        *found, state = online(Gaussian(10, 0.2), steps_of(episodes, gamma), queries, *settings)
        *batch, entries = sparse_posterior(gaussian(10, 0.2), episodes, queries, gamma, *settings)
        assert found[0].dtype == np.float32
        assert state.dictionary.size == len(entries)
        assert (len(entries) == capacity) == (capacity == 20)
        np.testing.assert_allclose(found, batch, rtol=relative, atol=1e-3)


def test_a_threshold_of_zero_does_not_let_rounding_into_the_dictionary():
    episodes, queries = wanderings(0)
    steps = steps_of(episodes, 0.9)
    *found, state = online(Gaussian(10, 0.5), steps, queries, 1.0, "monte_carlo", 0.0, 80)
    with jax.enable_x64(True):
        exact = batch(Gaussian(10, 0.5), steps, queries, 1.0, "monte_carlo")
    assert state.dictionary.size < 40
    assert abs(np.array(found) - np.array(exact)).max() < 0.05 * np.ptp(np.array(exact[0]))


def test_monte_carlo_gptd_is_regression_on_returns():
    episodes = [(points[: len(rewards)], rewards) for points, rewards in wanderings(1, 60)[0]]
    returns = [
        np.dot(rewards[t:], 0.9 ** np.arange(len(rewards) - t))
        for _, rewards in episodes
        for t in range(len(rewards))
    ]
    steps, queries = steps_of(episodes, 0.9), wanderings(1)[1]
    with jax.enable_x64(True):
        found = batch(Gaussian(10, 0.2), steps, queries, 0.7, "monte_carlo")
    theirs = GaussianProcessRegressor(10 * sk.RBF(0.2), alpha=0.49, optimizer=None)
    mean, deviation = theirs.fit(steps[0], returns).predict(queries, return_std=True)
    np.testing.assert_allclose(found, (mean, deviation**2), atol=1e-9)


def noisy_wave():
    rng = np.random.default_rng(0)
    points = rng.uniform(-2, 2, (40, 2))
    return points, np.sin(2 * points[:, 0]) + rng.normal(0, 0.3, 40), rng.uniform(-3, 3, (9, 2))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Gaussian(2.0, 0.7), 2.0 * sk.RBF(0.7)),
        (Polynomial(3, offset=4.0, scale=0.01), 0.01 * sk.DotProduct(2.0) ** 3),
    ],
)
@pytest.mark.parametrize(("x64", "tolerance"), [(True, 1e-10), (False, 3e-4)])
def test_regression_agrees_with_scikit_learn(ours, theirs, x64, tolerance):
    points, targets, queries = noisy_wave()
    fit = GaussianProcessRegressor(theirs, alpha=0.09, optimizer=None).fit(points, targets)
    mean, deviation = fit.predict(queries, return_std=True)
    with jax.enable_x64(x64):
        *found, evidence = regression(ours, points, targets, 0.3, queries)
    np.testing.assert_allclose(found, (mean, deviation**2), atol=tolerance)
    assert float(evidence) == pytest.approx(fit.log_marginal_likelihood_value_, rel=tolerance)


def test_samples_have_the_joint_posterior_even_at_repeated_queries():
    points, targets, queries = noisy_wave()
    queries = np.concatenate([queries, queries[:2], queries[:2] + 0.2])

    @jax.jit
    def sample():
        fit = kernels.gp_regression(Gaussian(), points, targets, 0.3)
        return kernels.gp_samples(Gaussian(), fit, queries, KEY, 40_000)

    theirs = GaussianProcessRegressor(sk.RBF(), alpha=0.09, optimizer=None).fit(points, targets)
    (mean, joint), samples = theirs.predict(queries, return_cov=True), np.array(sample())
    np.testing.assert_allclose(samples.mean(0), mean, atol=0.02)
    np.testing.assert_allclose(np.cov(samples.T), joint, atol=0.02)


def test_optax_finds_the_hyperparameters_that_scikit_learn_does():
    (points, targets, _), optimizer = noisy_wave(), optax.adam(0.05)

    def loss(logs):
        variance, length, noise = jnp.exp(logs)
        return -kernels.gp_regression(
            Gaussian(variance, length), points, targets, noise
        ).log_evidence

    def improve(_, now):
        updates, state = optimizer.update(jax.grad(loss)(now[0]), now[1])
        return now[0] + updates, state

    logs, _ = jax.lax.fori_loop(0, 400, improve, (jnp.zeros(3), optimizer.init(jnp.zeros(3))))
    theirs = GaussianProcessRegressor(1.0 * sk.RBF() + sk.WhiteKernel()).fit(points, targets)
    np.testing.assert_allclose(logs, theirs.kernel_.theta * [1, 1, 0.5], atol=0.01)


@pytest.mark.parametrize(
    ("actions", "expected"), [("distinct", [1, 0.2, 0.2, 0.2]), ("directions", [1, 0.6, 0.2, 0.6])]
)
def test_state_action_covariance(actions, expected):
    covariance = StateAction(Gaussian(3.0), similarity=0.2, actions=actions)
    found = [covariance(covariance.pair(0.0, 0, 4), covariance.pair(1.0, a, 4)) for a in range(4)]
    np.testing.assert_allclose(found, 3 * np.exp(-0.5) * np.array(expected), rtol=1e-6)


def test_an_unknown_noise_model_is_refused():
    with pytest.raises(rl.ConfigError, match="noise_model 'montecarlo'"):
        batch(Gaussian(), steps_of(EPISODES, 0.9), QUERIES, 0.5, "montecarlo")
