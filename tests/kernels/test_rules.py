import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_tab import kernels


def test_errors_by_hand():
    assert kernels.td_error(1.0, 2.0, 0.5, 6.0) == 4
    assert kernels.q_learning_error(1.0, 2.0, 0.5, jnp.array([6.0, 8.0])) == 5
    assert kernels.q_learning_error(1.0, 2.0, 0.0, jnp.ones(2), jnp.zeros(2, bool)) == 1


def test_traces_by_hand():
    trace, features = jnp.array([2.0, 2.0]), jnp.array([1.0, 0.0])
    np.testing.assert_array_equal(kernels.accumulating_trace(trace, features, 0.25), [1.5, 0.5])
    np.testing.assert_array_equal(kernels.replacing_trace(trace, features, 0.25), [1, 0.5])


def test_bellman_backup_by_hand():
    continuing, next_state = jnp.array([[0.5, 0.0], [0.25, 1.0]]), jnp.array([[0, 0], [1, 1]])
    backed_up = kernels.bellman_backup(
        jnp.array([4.0, 8.0]), jnp.ones(2), 0.5, continuing, next_state
    )
    np.testing.assert_array_equal(backed_up, [3, 5])


def test_a_batch_is_refused():
    with pytest.raises(AssertionError):
        kernels.td_error(jnp.zeros(3), 0.0, 1.0, 0.0)
