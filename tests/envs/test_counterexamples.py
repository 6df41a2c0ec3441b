"""The exact values of the small tasks."""

import jax
import numpy as np
import pytest
from scipy.stats import binom

import jaxrl_tab as rl
from jaxrl_tab.analysis.plots.world_plots import model_of
from tests.support import KEY

pytestmark = pytest.mark.quick_compile


def dense(env):
    """`[state, action, next state]` probabilities and `[state, action]` rewards."""
    model = model_of(env)
    probability = np.float64(model.probability)
    probability /= probability.sum(-1, keepdims=True)
    moves = np.einsum("sao,saot->sat", probability, np.eye(model.num_states)[model.next_state])
    return moves, (probability * model.reward).sum(-1)


def test_collision():
    env = rl.envs.Collision()
    values = rl.planning.evaluate_policy(env, env.target).values
    np.testing.assert_allclose(values, 0.9 ** np.arange(7, -1, -1))
    shares = rl.planning.visitation(env, env.behavior)
    np.testing.assert_allclose(35 * shares, [2, 4, 6, 8, 8, 4, 2, 1])


def test_access_control():
    env = rl.envs.AccessControl()
    moves, rewards = dense(env)
    two_free_accepting_8 = moves[2 * 4 + 3, 1].reshape(11, 4).sum(1)
    np.testing.assert_allclose(
        two_free_accepting_8, binom.pmf(np.arange(-1, 10), 9, 0.06), atol=1e-6
    )
    bias = np.zeros(44)
    for _ in range(2000):
        values = rewards + moves @ bias
        gain, bias = values.max(1)[0], values.max(1) - values.max(1)[0]
    assert gain == pytest.approx(2.747642, abs=2e-6)
    accepts = (values[:, 1] > values[:, 0]).reshape(11, 4)
    assert accepts.tolist() == [[False, free >= 4, free > 0, free > 0] for free in range(11)]
    policy = 0.05 + 0.9 * np.eye(2)[accepts.ravel().astype(int)]
    policy[:4] = 1, 0
    earned = rl.planning.visitation(env, policy) @ (policy * rewards).sum(1)
    assert earned == pytest.approx(2.646894, abs=2e-6)


def test_random_mdps_have_distinct_successors_spread_evenly():
    env = rl.envs.RandomMDP(states=5, actions=2, branching=3)
    models = jax.jit(jax.vmap(lambda key: env.draw(key).model()))(jax.random.split(KEY, 500))
    successors = np.sort(np.reshape(models.next_state, (-1, 3)))
    assert (np.diff(successors) > 0).all()
    sets, counts = np.unique(successors, axis=0, return_counts=True)
    assert len(sets) == 10
    assert abs(counts - 500).max() < 90
    np.testing.assert_allclose(models.probability.sum(-1), 1, rtol=1e-6)
    assert np.std(models.reward) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rl.envs.RandomMDP(states=2), "branching: must be at most 2"),
        (lambda: rl.envs.RandomMDP(states=10**9), "must be at most 1,048,576"),
        (lambda: rl.envs.RandomMDP().model(), "call draw"),
        (lambda: rl.envs.AccessControl(servers=10**6), "more than 2,048 states"),
        (lambda: rl.envs.AccessControl(priorities=[]), "must list numbers"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(rl.ConfigError, match=message):
        make()
