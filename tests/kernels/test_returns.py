"""Returns on recorded trajectories, against rlax and hand-worked cases."""

import jax
import numpy as np
import pytest
import rlax

import jaxrl_tab as rl
from jaxrl_tab import kernels

pytestmark = pytest.mark.quick_compile

STEPS, ACTIONS = 12, 3


def recording(seed):
    rng = np.random.default_rng(seed)
    arrays = {
        "r": rng.normal(size=STEPS),
        "g": np.where(rng.random(STEPS) < 0.2, 0, 0.9),
        "v": rng.normal(size=STEPS + 1),
        "q": rng.normal(size=(STEPS + 1, ACTIONS)),
        "pi": rng.dirichlet(np.ones(ACTIONS), STEPS),
        "b": rng.uniform(0.1, 0.9, STEPS),
        "lam": rng.random(STEPS),
    }
    arrays = {name: array.astype(np.float32) for name, array in arrays.items()}
    return arrays | {"a": rng.integers(ACTIONS, size=STEPS + 1)}


def n_step(n):
    return lambda r, g, v, **_: (
        kernels.n_step_returns(r, g, v[1:], n),
        rlax.n_step_bootstrapped_returns(r, g, v[1:], n),
    )


def lambda_returns(r, g, v, lam, **_):
    return kernels.lambda_returns(r, g, v[1:], lam), rlax.lambda_returns(r, g, v[1:], lam)


def per_decision(r, g, v, b, lam, **_):
    ours = kernels.per_decision_returns(r, g, v[1:], values=v[:-1], ratios=0.5 / b, lam=lam)
    return ours - v[:-1], rlax.leaky_vtrace(v[:-1], v[1:], r, g, 0.5 / b, alpha_=0.0, lambda_=lam)


def tree_backup(r, g, q, a, pi, **_):
    ours = kernels.tree_backup_returns(r, g, q[1:], next_actions=a[1:], next_policy=pi, lam=0.8)
    kept = 0.8 * rlax.batched_index(pi, a[1:])
    return ours, rlax.general_off_policy_returns_from_action_values(q[1:], a[1:], r, g, kept, pi)


def retrace(r, g, q, a, pi, b, **_):
    ours = kernels.retrace_returns(
        r, g, q[1:], next_actions=a[1:], next_policy=pi, next_behavior=b, lam=0.8
    )
    theirs = rlax.retrace(q[:-1], q[1:], a[:-1], a[1:], r, g, pi, b, 0.8)
    return ours - rlax.batched_index(q[:-1], a[:-1]), theirs


def td(r, g, v, **_):
    return kernels.td_error(v[0], r[0], g[0], v[1]), rlax.td_learning(v[0], r[0], g[0], v[1])


def q_learning(r, g, q, a, **_):
    ours = kernels.q_learning_error(q[0, a[0]], r[0], g[0], q[1])
    return ours, rlax.q_learning(q[0], a[0], r[0], g[0], q[1])


def expected_sarsa(r, g, q, a, pi, **_):
    ours = kernels.expected_sarsa_error(q[0, a[0]], r[0], g[0], q[1], pi[0])
    return ours, rlax.expected_sarsa(q[0], a[0], r[0], g[0], q[1], pi[0])


def epsilon_greedy(q, **_):
    tied = q[0].round()
    return kernels.epsilon_greedy(tied, 0.2), rlax.epsilon_greedy(0.2).probs(tied)


def softmax(q, **_):
    return kernels.softmax(q[0], 0.7), rlax.softmax(0.7).probs(q[0])


@pytest.mark.parametrize(
    "pair",
    [
        *(n_step(n) for n in (1, 3, 20)),
        *(lambda_returns, per_decision, tree_backup, retrace),
        *(td, q_learning, expected_sarsa, epsilon_greedy, softmax),
    ],
)
def test_agrees_with_rlax(pair):
    batch = jax.tree.map(lambda *arrays: np.stack(arrays), *map(recording, range(20)))
    ours, theirs = jax.jit(jax.vmap(lambda arrays: pair(**arrays)))(batch)
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("discount", "expected"), [(0.5, [3.5, 5]), (0.0, [1.5, 1])])
def test_a_return_bootstraps_at_a_cut_off_and_never_enters_the_next_episode(discount, expected):
    steps = np.array([1, 1, 100.0]), np.array([0.5, discount, 0.5]), np.array([-7, 8, 100.0])
    last, only = np.array([False, True, False]), np.ones((3, 1))
    off_policy = {"next_actions": np.zeros(3, int), "next_policy": only, "last": last}
    by_action = (*steps[:2], steps[2][:, None])
    for returns in (
        kernels.n_step_returns(*steps, 3, last=last),
        kernels.lambda_returns(*steps, 1.0, last=last),
        kernels.per_decision_returns(*steps, values=np.ones(3), ratios=np.ones(3), last=last),
        kernels.tree_backup_returns(*by_action, **off_policy),
        kernels.retrace_returns(*by_action, **off_policy, next_behavior=np.array([1, 0, 1.0])),
    ):
        np.testing.assert_allclose(returns[:2], expected)


def test_an_illegal_action_worth_minus_infinity_adds_nothing():
    values, policy = np.array([[2, -np.inf]] * 2), np.array([[1.0, 0]] * 2)
    returns = kernels.tree_backup_returns(
        np.ones(2), np.full(2, 0.5), values, next_actions=np.zeros(2, int), next_policy=policy
    )
    np.testing.assert_allclose(returns, [2, 2])


def test_n_must_be_positive():
    with pytest.raises(rl.ConfigError, match="n: must be at least 1"):
        kernels.n_step_returns(np.ones(2), np.ones(2), np.ones(2), 0)
