"""Primitives that are written in terms of simpler ones give XLA's results."""

import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, random
from jax.scipy.linalg import cho_solve
from jax.scipy.sparse.linalg import bicgstab, cg

from jaxrl_tab.compiler.composite import COMPOSITES
from jaxrl_tab.compiler.composite.sorting import LONGEST_NETWORK
from tests.compiler.support import assert_agrees, fused

pytestmark = pytest.mark.quick_compile

RUNS = 11
SEEDS = np.arange(RUNS, dtype=np.uint32)
EDGES = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1.0, 1.0, -2.5]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=(RUNS, *shape))


def edgy(*shape):
    edges = np.random.default_rng(1).choice(EDGES, (RUNS, *shape))
    return np.where(normal(*shape, seed=2) > 0, edges, normal(*shape))


def whole(*shape, dtype=np.int32):
    return np.random.default_rng(3).integers(-3, 4, (RUNS, *shape)).astype(dtype)


def definite(*shape):
    root = normal(*shape, shape[-1])
    return root @ root.mT + shape[-1] * np.eye(shape[-1])


def each(*values):
    return np.tile(values, (RUNS, 1))


def seeded(sampler, *args, **options):
    return lambda seed, *arrays: sampler(random.key(seed), *arrays, *args, **options)


def every_triangular_solve(a, b):
    names = ("left_side", "lower", "transpose_a", "unit_diagonal")
    return [
        lax.linalg.triangular_solve(a, b if on[0] else b.mT, **dict(zip(names, on, strict=True)))
        for on in itertools.product((False, True), repeat=4)
    ]


def keyed_rows(sampler):
    return lambda seed, rows: jax.vmap(sampler)(random.split(random.key(seed), len(rows)), rows)


def largest_with_label(first, second):
    return jax.tree.map(partial(jnp.where, first[0] >= second[0]), first, second)


def pools(x):
    layout = ((2, 3), (2, 1), ((1, 0), (2, 1)), (1, 2), (2, 1))
    monoids = [(0.0, lax.add), (-np.inf, lax.max), (np.inf, lax.min), (1.0, lax.mul)]
    return [lax.reduce_window(x, identity, combine, *layout) for identity, combine in monoids]


def convolution(**groups):
    return partial(
        lax.conv_general_dilated,
        window_strides=(2, 1),
        padding=((1, 2), (-1, 1)),
        lhs_dilation=(1, 2),
        rhs_dilation=(2, 1),
        dimension_numbers=("NHWC", "HWIO", "HNWC"),
        **groups,
    )


EXACT = {
    "sort of none and one": (lambda x: (jnp.sort(x[:0]), jnp.argsort(x[:1])), edgy(1)),
    "sort by network": (lambda x: (jnp.sort(x), jnp.argsort(x, descending=True)), edgy(13)),
    "sort by merging": (jnp.argsort, edgy(LONGEST_NETWORK + 45)),
    "sort of integers": (lambda x: (jnp.sort(x), jnp.sort(x[:7] > 0)), whole(LONGEST_NETWORK + 1)),
    "sort by two keys": (
        lambda *operands: lax.sort(operands, dimension=1, num_keys=2),
        whole(2, 9, 3, dtype=np.uint32),
        edgy(2, 9, 3),
        normal(2, 9, 3),
    ),
    "top k": (lambda x: [lax.top_k(x, k, axis=0) for k in (0, 1, 3, 9)], edgy(9, 2)),
    "top k of integers": (lambda x: lax.top_k(x, 3), np.int32(-(2**31)) * (whole(4) > -2)),
    "approximate top k": (lambda x: (lax.approx_max_k(x, 2), lax.approx_min_k(x, 2)), normal(7)),
    "searchsorted": (
        lambda x, y: [jnp.searchsorted(jnp.sort(x), y, side) for side in ("left", "right")],
        edgy(6),
        each(*EDGES),
    ),
    "unique": (partial(jnp.unique, size=5, return_counts=True), whole(9)),
    "pivots": (lambda x: lax.linalg.lu_pivots_to_permutation(abs(x), 5), whole(2, 3)),
    "narrowing bitcast": (lambda x: lax.bitcast_convert_type(x, jnp.uint8), normal(3)),
    "widening bitcast": (
        lambda x: lax.bitcast_convert_type(x, jnp.int32),
        whole(3, 4, dtype=np.int8),
    ),
    "reduce": (
        lambda x, labels: lax.reduce(
            (x, labels), (-np.inf, np.int32(0)), largest_with_label, (0, 2)
        ),
        normal(2, 3, 4),
        whole(2, 3, 4),
    ),
    "reduce of none": (lambda x: lax.reduce(x[:0], 1.0, lambda a, b: a * b, (0,)), normal(1, 2)),
    "permutation": (seeded(random.permutation, 10), SEEDS),
    "poisson": (seeded(random.poisson), SEEDS, each(0, 0.3, 9.9, -1, np.nan)),
    "poisson of large means": (keyed_rows(random.poisson), SEEDS, each(10.0, 4.0, 70.0)),
}

ROUNDED = {
    "cholesky": (jnp.linalg.cholesky, definite(2, 5)),
    "cholesky that fails": (
        jnp.linalg.cholesky,
        np.resize([[[1.0, 1], [1, 1]], [[1, 2], [2, 1]], [[4, 2], [2, 3]]], (RUNS, 2, 2)),
    ),
    "triangular solve": (every_triangular_solve, definite(2, 3), normal(2, 3, 2)),
    "lu": (lambda a: (lax.linalg.lu(a), lax.linalg.lu(a.mT)), normal(2, 5, 3)),
    "lu of a singular matrix": (lambda a: lax.linalg.lu(a.at[:, 1].set(0)), normal(4, 4)),
    "matrices of none and one": (
        lambda a: [(jnp.linalg.inv(m), jnp.linalg.cholesky(m)) for m in (a[:0, :0], a)],
        definite(1),
    ),
    "solve": (jnp.linalg.solve, definite(5)[:, ::-1], normal(5)),
    "determinant": (lambda a: (jnp.linalg.det(a), *jnp.linalg.slogdet(a)), normal(4, 4)),
    "cho_solve": (lambda a, b: cho_solve((a, True), b), definite(3), normal(3)),
    "iterative solves": (lambda a, b: (cg(a, b)[0], bicgstab(a, b)[0]), definite(3), normal(3)),
    "multivariate normal": (seeded(random.multivariate_normal), SEEDS, normal(3), definite(3)),
    "gamma": (seeded(random.gamma), SEEDS, each(0, 0.1, 0.9, *[1] * 20, 40, np.nan)),
    "loggamma": (keyed_rows(random.loggamma), SEEDS, each(1e-4, 0.5, 1, 7).reshape(-1, 2, 2)),
    "gamma's gradient": (
        lambda seed, alpha: jax.grad(partial(random.gamma, random.key(seed)))(alpha),
        SEEDS,
        np.linspace(0.5, 4, RUNS),
    ),
    "student's t": (seeded(random.t, 3.0), SEEDS),
    "cumlogsumexp": (lambda x: (lax.cumlogsumexp(x), lax.cumlogsumexp(x, 1, True)), edgy(3, 5)),
    "polynomial": (jnp.polyval, normal(4), normal(3)),
    "median": (jnp.median, normal(6)),
    "pools": (pools, normal(5, 4)),
    "convolve": (jnp.convolve, normal(7), normal(3)),
    "feature groups": (convolution(feature_group_count=2), normal(2, 4, 3, 4), normal(2, 3, 2, 6)),
    "batch groups": (convolution(batch_group_count=2), normal(4, 4, 3, 2), normal(2, 3, 2, 6)),
}

# Every case runs in 32 bits, and one for each algorithm in 64 bits too.
WIDE = {
    *("sort by network", "top k", "narrowing bitcast", "poisson of large means"),
    *("cholesky", "solve", "gamma", "cumlogsumexp", "convolve"),
}


@pytest.mark.parametrize(
    ("name", "width"), [*((name, 32) for name in EXACT | ROUNDED), *((n, 64) for n in sorted(WIDE))]
)
def test_agrees_with_xla(name, width):
    function, *arrays = (EXACT | ROUNDED)[name]
    arrays = [a.astype(f"float{width}") if a.dtype.kind == "f" else a for a in arrays]
    tolerance = 0 if name in EXACT else {32: 1e-4, 64: 1e-10}[width]
    with jax.enable_x64(width == 64):
        assert_agrees(function, *arrays, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("length", [2, 3, 6, 11])
def test_a_network_sorts_every_input_of_zeros_and_ones(length):
    inputs = np.array(list(itertools.product((0, 1), repeat=length)), np.int32)
    np.testing.assert_array_equal(fused(jnp.sort, inputs), np.sort(inputs))


@pytest.mark.parametrize(
    ("name", "dtype", "params", "cause"),
    [
        ("cholesky", jnp.complex64, {}, "complex"),
        ("top_k", jnp.complex64, {"k": 1, "axis": 0, "is_stable": True}, "complex"),
        ("bitcast_convert_type", jnp.int8, {"new_dtype": jnp.int4}, "less than a byte"),
    ],
)
def test_what_is_not_supported_names_its_cause(name, dtype, params, cause):
    with pytest.raises(NotImplementedError, match=cause):
        jax.eval_shape(partial(COMPOSITES[name], **params), jax.ShapeDtypeStruct((2, 2), dtype))
