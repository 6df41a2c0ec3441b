"""Gradients through a whole run, against finite differences."""

import jax
import numpy as np
import pytest

import jaxrl_tab as rl
from tests.support import KEY

pytestmark = pytest.mark.quick_compile


def test_td_lambda_through_lazy_traces():
    features = rl.features.HashedTileCoding(2, 6, 300)

    def final_error(numbers):
        alpha, lam, initial_value, gamma = numbers
        env = rl.envs.RandomWalk(9, -1, gamma=gamma, max_episode_steps=40)
        agent = rl.agents.TDLambda(alpha, features, initial_value=initial_value, lam=lam)
        weights = agent.weights(rl.run(env, agent, KEY, steps=400, bins=1).agent_state)
        return ((weights - 0.1) ** 2).sum()

    with jax.enable_x64():
        both = jax.jit(jax.value_and_grad(final_error))
        point, nudges = np.array([0.05, 0.7, 0.3, 0.95]), 1e-6 * np.eye(4)
        differences = [(both(point + h)[0] - both(point - h)[0]) / 2e-6 for h in nudges]
        assert np.abs(differences).min() > 1e-3
        np.testing.assert_allclose(both(point)[1], differences, rtol=1e-5)
