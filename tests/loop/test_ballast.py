import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxrl_tab.core.batching import pin, put, take
from jaxrl_tab.loop.ballast import ballasted
from jaxrl_tab.loop.compiler import compiler_options
from jaxrl_tab.loop.merging import can_merge, merged

pytestmark = pytest.mark.skipif(not can_merge(jax.default_backend()), reason="nothing is merged")


@pytest.mark.parametrize("dtype", ["float32", "int32", "float64"])
@pytest.mark.parametrize("shape", [(512, 4), (64, 3, 10), (64,)])
def test_it_changes_no_bit(dtype, shape):
    size = np.dtype(dtype).itemsize
    values = np.random.default_rng(0).integers(0, 256, (*shape, size), np.uint8).view(dtype)[..., 0]
    if dtype != "int32":
        values.flat[:5] = np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).smallest_subnormal
    with jax.enable_x64(size == 8):
        assert len(jax.make_jaxpr(ballasted)(values).eqns) == 1
        assert np.asarray(jax.jit(ballasted)(values)).tobytes() == values.tobytes()


def test_rows_move_as_vectors_and_no_ballast_is_left(tmp_path):
    def double_rows(table, indices):
        def turn(table, index):
            return put(table, index, pin(2 * pin(take(table, index)))), None

        return lax.scan(turn, table, indices)[0]

    table, indices = jnp.ones((4096, 8)), jnp.arange(512).reshape(4, 128)
    options = compiler_options() | {"xla_dump_to": str(tmp_path), "xla_dump_emitter_re": "llvm"}
    doubled = jax.jit(merged(double_rows), compiler_options=options)(table, indices)
    np.testing.assert_array_equal(doubled[:, 0], 1 + (np.arange(4096) < 512))

    code = "".join(path.read_text() for path in tmp_path.glob("*with-opt.ll"))
    assert re.search(r"store <\d+ x ", code)
    assert not re.search(r"store float|= mul <\d+ x i32>", code)
