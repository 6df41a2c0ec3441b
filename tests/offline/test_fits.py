"""The batch agents and the fits of a log, against their papers' formulas in NumPy."""

import jax
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.offline import fits
from jaxrl_tab.weights import fitting
from tests.support import KEY, random_mdp

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

# It has terminations, cut-offs and illegal actions. The tiles overlap, so their system is singular.
ENV, TILES, STEPS = random_mdp(max_episode_steps=4), rl.features.TileCoding(2, 2), 300
UNIFORM = ENV.legal / ENV.legal.sum(1, keepdims=True)


@pytest.fixture(autouse=True)
def _in_64_bits():
    with jax.enable_x64():
        yield


@pytest.fixture(scope="module")
def log():
    with jax.enable_x64():
        return jax.device_get(rl.collect(ENV, rl.policies.Uniform(), KEY, steps=STEPS))


@pytest.fixture(scope="module")
def x():
    def vector(state):
        return rl.features.as_vector(TILES.encode(ENV, state), TILES.size(ENV))

    return np.asarray(jax.jit(jax.vmap(vector))(np.arange(6)), float)


def next_weights(method, log, x, weights, first, ridge):
    """One iteration, with the weights of each action side by side."""
    values = np.where(ENV.legal, x @ weights, -np.inf)
    is_best = values == values.max(1, keepdims=True)
    greedy = is_best / is_best.sum(1, keepdims=True)
    phi = np.array([np.outer(x[s], np.eye(3)[a]).ravel() for s, a in zip(*log[:2], strict=True)])
    next_phi = np.array([np.outer(x[s], greedy[s]).ravel() for s in log.next_observation])
    onward = np.where(log.terminated, 0, ENV.gamma)[:, None] * next_phi
    if method is rl.agents.LSPI:
        a, b = phi.T @ (phi - onward), phi.T @ log.reward
    else:
        a, b = phi.T @ phi, phi.T @ (log.reward + onward @ weights.ravel())
    return np.linalg.solve(a + ridge * np.eye(len(a)), b + ridge * first.ravel()).reshape(-1, 3)


@pytest.mark.parametrize("method", [rl.agents.LSPI, rl.agents.FittedQIteration])
def test_an_agent_fits_its_latest_steps_by_the_formula(method, log, x):
    first = np.full((x.shape[1], 3), 0.25)
    agent = method(TILES, initial_value=0.5, period=70, capacity=200, regularization=0.1)
    for steps, held in ((69, None), (150, slice(140)), (STEPS, slice(80, 280))):
        expected = first
        for iterations in (1, 2, 3):
            run = rl.run(
                ENV, agent.replace(iterations=iterations), KEY, steps=steps, bins=1, engine="fused"
            )
            if held:
                part = jax.tree.map(lambda column, held=held: column[held], log)
                expected = next_weights(method, part, x, expected, first, 0.1)
            np.testing.assert_allclose(agent.weights(run.agent_state), expected, atol=1e-9)
            assert run.metrics["fit_iterations"].tolist() == [iterations if held else 0]


@pytest.mark.parametrize("method", [rl.offline.lspi, rl.offline.fitted_q_iteration])
def test_the_chain_has_its_known_values_in_32_bits(method, monkeypatch):
    monkeypatch.setattr(fitting, "_STEPS_A_SUBTOTAL", 256)
    state, action, turn = np.indices((20, 2, 10)).reshape(3, -1)
    move = np.where(turn == 0, 1 - 2 * action, 2 * action - 1)
    powers = np.vander((np.arange(20) + 0.5) / 20, 5, increasing=True)
    with jax.enable_x64(False):
        env, features = rl.envs.ChainWalk(), rl.features.Polynomial(4)
        log = rl.offline.from_arrays(
            env,
            observation=state,
            action=action,
            reward=state % 19 == 0,
            next_observation=np.clip(state + move, 0, 19),
        )
        fit, early = (method(env, features, log, iterations=n, regularization=0) for n in (500, 2))
    values = powers @ np.asarray(fit.weights)
    np.testing.assert_allclose(values[0], [8.713227, 7.825688], atol=2e-3)
    assert values.argmax(1).tolist() == 10 * [0] + 10 * [1]
    np.testing.assert_array_equal(fit.policy.weights, fit.weights)
    assert (bool(fit.converged), bool(early.converged), int(early.iterations)) == (True, False, 2)


def test_a_fit_that_diverges_stops_and_says_so():
    """Only the left half is logged, and its last state leaps to where values are extrapolated."""
    state, action, _ = np.indices((10, 2, 20)).reshape(3, -1)
    with jax.enable_x64(False):
        env, features = rl.envs.ChainWalk(), rl.features.Polynomial(4)
        following = np.where(state == 9, 19, state)
        log = rl.offline.from_arrays(
            env, observation=state, action=action, reward=state == 9, next_observation=following
        )
        fit = rl.offline.fitted_q_iteration(env, features, log, iterations=500, regularization=0)
    assert not fit.converged
    assert int(fit.iterations) < 500
    assert not np.isfinite(fit.weights).all()


def test_many_singular_logs_are_solved_at_once(log):
    """Each log is one step, so all other weights keep their first values."""
    steps, first = jax.tree.map(lambda column: column[:40, None], log), np.full((6, 3), 2.0)

    def fitted(step):
        features = rl.features.Tabular()
        return rl.offline.lspi(
            ENV, features, step, policy=UNIFORM, regularization=0, initial_weights=first
        )

    for number, weights in enumerate(jax.device_get(jax.jit(jax.vmap(fitted))(steps).weights)):
        s, a, reward, following, discount = (column[number] for column in log[:5])
        again = UNIFORM[s, a] * (s == following)
        expected = first.copy()
        expected[s, a] = (reward + discount * (1 - again) * 2) / (1 - discount * again)
        np.testing.assert_allclose(weights, expected)


@pytest.mark.parametrize("lam", [0.0, 0.7])
def test_lstd_solves_its_off_policy_system(lam, log, x):
    target = UNIFORM * [1, 2, 3] / (UNIFORM @ [1, 2, 3])[:, None]
    a, b, z = 0.1 * np.eye(x.shape[1]), 0, 0
    for step in map(rl.offline.Transitions._make, zip(*log, strict=True)):
        rho = target[step.observation, step.action] / step.probability
        z = rho * (ENV.gamma * lam * z * (step.time > 0) + x[step.observation])
        a += np.outer(z, x[step.observation] - step.discount * x[step.next_observation])
        b += z * step.reward
    fit = rl.offline.lstd(ENV, TILES, log, policy=target, lam=lam, regularization=0.1)
    np.testing.assert_allclose(fit.weights, np.linalg.solve(a, b), atol=1e-9)


def test_what_cannot_be_fitted_is_refused(log, monkeypatch):
    def refused(cause, env=ENV, features=TILES, logged=log, **options):
        with pytest.raises(rl.ConfigError, match=cause):
            rl.offline.lspi(env, features, logged, **options)

    refused("logged: must be a Transitions", logged=tuple(log))
    refused(r"logged: is a batch of shape \(1,\)", logged=jax.tree.map(lambda x: x[None], log))
    refused("logged: discount: must be this environment's gamma, 0.5", ENV.replace(gamma=0.5))
    refused("logged: observation: must be a whole number from 0 to 3", random_mdp(states=4))
    refused("iterations: must be a whole number, at least 1", iterations=0)
    refused("no sweep", regularization=rl.sweep([0.1, 1.0]))
    refused("policy: needs visit counts", policy=rl.policies.UCB())
    refused("key: is required", features=rl.features.RandomMatrix())
    refused("features: give a system of 900,000,000", features=rl.features.TileCoding(1, 10_000))
    with pytest.raises(rl.ConfigError, match=r"LSPI\.features: give a system of 9,000,000"):
        rl.agents.LSPI(rl.features.TileCoding(1, 1000)).check(ENV)

    monkeypatch.setattr(fits, "usable_memory", lambda: 10**8)
    many = jax.tree.map(lambda x: jax.ShapeDtypeStruct((10**4, *x.shape), x.dtype), log)
    with pytest.raises(rl.ConfigError, match="features: 10,000 fits at once need"):
        jax.eval_shape(jax.vmap(lambda one: rl.offline.lspi(ENV, TILES, one)), many)


def test_a_log_of_plain_arrays_equals_the_collected_one(log):
    names = set(log._fields) - {"discount", "episode", "time"}
    arrays = {name: getattr(log, name).tolist() for name in names}
    for made, collected in zip(rl.offline.from_arrays(ENV, **arrays), log, strict=True):
        np.testing.assert_array_equal(made, collected, strict=True)

    step = (~ENV.legal.astype(bool))[log.observation].any(1).argmax()
    illegal = ENV.legal[log.observation[step]].argmin()
    for name, entry, cause in (
        ("action", illegal, f"must be legal; got {illegal} at step {step}"),
        ("action", 0.5, "must be a whole number from 0 to 2"),
        ("next_observation", -1, "must be a whole number from 0 to 5"),
        ("reward", np.nan, "must be finite"),
        ("probability", 0, "must be above 0"),
        ("terminated", 2, "must be a whole number from 0 to 1"),
    ):
        column = [*arrays[name][:step], entry, *arrays[name][step + 1 :]]
        with pytest.raises(rl.ConfigError, match=f"^{name}: {cause}"):
            rl.offline.from_arrays(ENV, **arrays | {name: column})
    with pytest.raises(rl.ConfigError, match=r"reward: must have shape \(300,\); got \(2,\)"):
        rl.offline.from_arrays(ENV, **arrays | {"reward": [0, 1]})


def test_the_chain_walk_by_hand():
    model = jax.device_get(jax.jit(lambda env: env.model())(rl.envs.ChainWalk(3, rewarded=[1])))
    assert model.next_state.tolist() == [[[0, 1], [1, 0]], [[0, 2], [2, 0]], [[1, 2], [2, 1]]]
    np.testing.assert_allclose(model.probability, np.broadcast_to([0.9, 0.1], (3, 2, 2)))
    assert model.reward.mean((1, 2)).tolist() == [0, 1, 0]
    with pytest.raises(rl.ConfigError, match=r"ChainWalk\.rewarded: .* at most 3; got 4"):
        rl.envs.ChainWalk(4, rewarded=(1, 4))
