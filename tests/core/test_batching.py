import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_tab.core.batching import when
from jaxrl_tab.core.flagged import only_where


def test_when_stays_a_branch_under_vmap():
    function = jax.vmap(lambda flag, x: when(flag, lambda: x + 1, x))
    flags, values = jnp.array([True, False]), jnp.zeros(2)
    assert "cond[" in str(jax.make_jaxpr(function)(flags, values))
    np.testing.assert_array_equal(function(flags, values), [1, 0])


def test_work_for_flagged_runs_reaches_them_and_no_others():
    done, rows = [], np.arange(12.0).reshape(6, 2)

    def costly(row, shared):
        jax.debug.callback(lambda first: done.append(first.item()), row[0])
        return {"dot": row @ shared}

    def flagged(flag, row):
        return only_where(flag, lambda: costly(row, jnp.array([1.0, 10])))["dot"]

    flags = np.array([0, 1, 0, 0, 1, 1], bool)
    np.testing.assert_array_equal(jax.vmap(flagged)(flags, rows)[flags], [32, 98, 120])
    jax.effects_barrier()
    assert done == [2, 8, 10] or jax.default_backend() != "cpu"
    np.testing.assert_array_equal(jax.vmap(jax.grad(flagged, 1))(flags, rows)[1], [1, 10])
