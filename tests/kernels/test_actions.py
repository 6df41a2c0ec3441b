import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

from jaxrl_tab import kernels

LARGEST_CHANCE = 1 - 2.0**-24


@pytest.mark.parametrize("shift", [0, -1000])
def test_epsilon_greedy_shares_ties(shift):
    values = jnp.array([1.0, 1, 0, 0]) + shift
    probabilities = kernels.epsilon_greedy(values, 0.2)
    np.testing.assert_allclose(probabilities, [0.45, 0.45, 0.05, 0.05], rtol=1e-6)
    target = kernels.expected_sarsa_error(0.0, 0.0, 1.0, values, probabilities)
    np.testing.assert_allclose(target, 0.9 + shift, rtol=1e-6)


def test_an_illegal_action_counts_for_nothing():
    values, legal = jnp.array([2.0, 1, 1]), jnp.array([False, True, True])
    probabilities = kernels.epsilon_greedy(values, 0.1, legal)
    np.testing.assert_allclose(probabilities, [0, 0.5, 0.5])
    assert kernels.q_learning_error(0.0, 0.0, 1.0, values, legal) == 1
    assert kernels.expected_value(values.at[0].set(-jnp.inf), probabilities) == pytest.approx(1)


def test_softmax_does_not_overflow():
    np.testing.assert_array_equal(kernels.softmax(jnp.array([1000.0, 0])), [1, 0])
    np.testing.assert_array_equal(kernels.softmax(jnp.array([1.0, 1, 0]), 0.0), [0.5, 0.5, 0])


def _policies(values, legal):
    return jnp.stack(
        [
            kernels.greedy(values, legal),
            kernels.epsilon_greedy(values, 0.3, legal),
            kernels.softmax(values, 0.7, legal),
        ]
    )


@pytest.mark.parametrize("actions", [1, 5, 40])
def test_policies_match_numpy_and_stay_legal_on_any_values(actions):
    rng = np.random.default_rng(actions)
    values = rng.integers(-2, 3, (400, actions)).astype(np.float32)
    legal = rng.random(values.shape) < 0.6
    legal[np.arange(400), rng.integers(actions, size=400)] = True
    policies = jax.jit(jax.vmap(_policies))

    masked = np.where(legal, values, -np.inf)
    tied = masked == masked.max(1, keepdims=True)
    greedy, uniform = (mask / mask.sum(1, keepdims=True) for mask in (tied, legal))
    expected = greedy, 0.7 * greedy + 0.3 * uniform, scipy.special.softmax(masked / 0.7, axis=1)
    np.testing.assert_allclose(policies(values, legal), np.stack(expected, 1), atol=1e-6)

    broken = rng.choice(np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 0]), values.shape)
    probabilities = np.asarray(policies(broken, legal))
    np.testing.assert_allclose(probabilities.sum(-1), 1, rtol=1e-5)
    assert not (probabilities * ~legal[:, None]).any()


@pytest.mark.parametrize("outcomes", [12, 41])
def test_sampling_follows_the_distribution_and_skips_zeros(outcomes):
    probabilities = jnp.array([0, *[1 / outcomes] * outcomes, 0])
    chances = np.append((np.arange(100 * outcomes) + 0.5) / (100 * outcomes), [0, LARGEST_CHANCE])
    drawn = jax.jit(jax.vmap(kernels.sample, (None, 0)))(probabilities, chances)
    assert drawn[-2:].tolist() == [1, outcomes]
    assert np.bincount(drawn[:-2]).tolist() == [0] + [100] * outcomes


@pytest.mark.parametrize("outcomes", [5, 300])
def test_no_chance_at_a_boundary_selects_an_impossible_outcome(outcomes):
    rng = np.random.default_rng(outcomes)
    odds = rng.random((50, outcomes), np.float32) * (rng.random((50, outcomes)) < 0.5)
    odds[:, 2] += 0.1
    probabilities = odds / odds.sum(1, keepdims=True)
    edges = probabilities.cumsum(1)
    chances = np.hstack([np.nextafter(edges, 0), edges, np.nextafter(edges, 1)])
    draw = jax.jit(jax.vmap(jax.vmap(kernels.sample, (None, 0))))
    drawn = np.asarray(draw(probabilities, np.minimum(chances, LARGEST_CHANCE)))
    assert np.take_along_axis(probabilities, drawn, 1).all()
