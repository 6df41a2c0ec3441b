import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_tab.core.batching import add, put, take, when
from jaxrl_tab.core.flagged import only_where


@pytest.mark.parametrize("runs", [1, 7, 32769])
def test_every_lane_matches_numpy(runs):
    rng = np.random.default_rng(runs)
    tables, rows = rng.normal(size=(runs, 5, 3)), rng.normal(size=(runs, 2, 3))
    indices = rng.permuted(np.tile(np.arange(5), (runs, 1)), axis=1)[:, :2]
    read, written, added = jax.jit(
        jax.vmap(lambda t, i, r: (take(t, i), put(t, i, r), add(t, i, r)))
    )(tables, indices, rows)
    place = np.arange(runs)[:, None], indices
    np.testing.assert_allclose(read, tables[place], rtol=1e-6)
    for result, expected_rows in ((written, rows), (added, tables[place] + rows)):
        expected = tables.copy()
        expected[place] = expected_rows
        np.testing.assert_allclose(result, expected, atol=1e-6)


def test_gradients_pass_through_nested_batches():
    def ours(table, index):
        return take(add(table, index, table[0] ** 2), index) ** 2

    def plain(table, index):
        return table.at[index].add(table[0] ** 2)[index] ** 2

    tables, indices = jnp.arange(24.0).reshape(2, 3, 4), jnp.arange(6).reshape(2, 3) % 4
    ours, plain = (
        jax.jit(jax.grad(lambda t, f=f: jax.vmap(jax.vmap(f))(t, indices).sum()))(tables)
        for f in (ours, plain)
    )
    np.testing.assert_allclose(ours, plain)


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
