import jax
import numpy as np
import pytest

import jaxrl_tab as rl

pytestmark = pytest.mark.quick_compile

model_of = jax.jit(lambda env: env.model())


def optimal_values(env, steps):
    model = jax.device_get(model_of(env))
    values = np.zeros(model.num_states)
    np.testing.assert_allclose(model.probability.sum(-1), 1, rtol=1e-6)
    for _ in range(steps):
        returns = model.reward + env.gamma * ~model.terminated * values[model.next_state]
        values = (model.probability * returns).sum(-1).max(-1)
    return values


def test_both_forms_of_river_swim_have_their_known_values():
    strehl = rl.envs.RiverSwim(form="strehl", gamma=0.95, max_episode_steps=None)
    assert optimal_values(rl.envs.RiverSwim(), 20)[0] == pytest.approx(3.397264, rel=1e-6)
    assert optimal_values(strehl, 400)[0] == pytest.approx(6137.931464, rel=1e-5)
    assert model_of(strehl).start_states.tolist() == [1, 2]


def test_one_dive_finds_the_treasure_and_it_never_repeats_one_action():
    winners = set()
    for seed in range(30):
        env = rl.envs.DeepSea(size=3, seed=seed)
        model, returns = jax.device_get(model_of(env)), {}
        for actions in np.ndindex(2, 2, 2):
            state, returns[actions] = 0, 0
            for row, action in enumerate(actions):
                assert state // 3 == row
                assert model.terminated[state, action, 0] == (row == 2)
                returns[actions] += model.reward[state, action, 0]
                state = model.next_state[state, action, 0]
        *others, most = sorted(returns.values())
        assert most == pytest.approx(0.99)
        assert others == pytest.approx(np.repeat([-2, -1, 0], [3, 3, 1]) * 0.01 / 3)
        winners.add(max(returns, key=returns.get))
    assert winners == set(np.ndindex(2, 2, 2)) - {(0, 0, 0), (1, 1, 1)}


def test_agents_are_told_that_a_dive_lasts_size_steps():
    limit = jax.jit(lambda env: env.prepare().max_episode_steps)
    assert [limit(rl.envs.DeepSea(size=3, max_episode_steps=n)) for n in (2, 50)] == [2, 3]
