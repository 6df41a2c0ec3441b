"""Each operation gives XLA's results, edge values included. A program packs many, by name."""

import dataclasses
import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, random
from jax.extend.core import Primitive

from jaxrl_tab.compiler import Cpu, UnsupportedError
from tests.compiler.support import fused, with_lanes

pytestmark = pytest.mark.quick_compile

RUNS = 11
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = ["bool", *INTEGERS, "float32", "float64"]
# XLA itself is not consistent about the sign of these operations' zeros.
EITHER_ZERO = ("max", "min", "clamp", "sum", "dot")


@pytest.fixture(autouse=True)
def _allow_64_bits():
    with jax.enable_x64(True):
        yield


def edges(dtype):
    """No subnormal number is among them or their results, since XLA flushes those."""
    if (dtype := np.dtype(dtype)).kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        sizes = [0, 0.5, np.nextafter(dtype.type(0.5), 0), 1, 2.5, 128, 256, 65536.5, np.inf]
        sizes += [2.0**23 + 1, 2.0**31, 2.0**32, 2.0**63, 2.0**64]
        return np.array([*sizes, *(-float(x) for x in sizes), np.nan], dtype)
    info = np.iinfo(dtype)
    near_width = [info.bits - 1, info.bits, info.bits + 1]
    values = [0, 1, 2, 7, *near_width, info.max // 3, info.max - 1, info.max]
    values += [-1, -2, -7, info.min + 1, info.min] if info.min else [info.max // 2 + 1]
    return np.array(values, dtype)


def drawn(values, *shape, seed=0):
    return np.random.default_rng(seed).choice(values, (RUNS, *shape))


def counted(dtype, *shape):
    return drawn(np.arange(2 if dtype == "bool" else 100), *shape, seed=len(shape)).astype(dtype)


def far_indices(dtype, *shape):
    """None wraps into range in 32 bits, to which JAX narrows a gather's when it fills."""
    info = np.iinfo(dtype)
    values = [
        *range(-2, 8),
        16,
        33,
        2**31,
        2**32 + 999,
        info.min + 999 * (info.bits > 32),
        info.max,
    ]
    values += [0, 1, 2]
    return drawn(np.array([i for i in values if info.min <= i <= info.max], dtype), *shape)


def assert_same(found, expected):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    faults = []
    for (path, ours), theirs in zip(
        jax.tree.leaves_with_path(found), map(np.asarray, jax.tree.leaves(expected)), strict=True
    ):
        name = jax.tree_util.keystr(path)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), name
        differs = (ours != theirs) & ((ours == ours) | (theirs == theirs))
        if ours.dtype.kind == "f" and not any(word in name for word in EITHER_ZERO):
            differs |= (ours == 0) & (np.signbit(ours) != np.signbit(theirs))
        if differs.any():
            first = np.argwhere(differs)[0]
            faults.append(f"{name} at {first}: {ours[differs][:4]} for {theirs[differs][:4]}")
    assert not faults, "\n".join(faults)


def on_xla(function, *arrays, shared=()):
    """Run by run, since batching changes what some operations do with a wild index."""
    alone = jax.jit(function)
    runs = [alone(*rows, *shared) for rows in zip(*arrays, strict=True)]
    return jax.tree.map(lambda *parts: np.stack(parts), *runs)


def check(function, *arrays, shared=(), device=None):
    function = jax.jit(function)
    found = fused(function, *arrays, shared=shared, device=device)
    assert_same(found, on_xla(function, *arrays, shared=shared))


def binary(x, y):
    names = ["eq", "ne", "lt", "le", "gt", "ge", "max", "min"]
    if x.dtype.kind != "f":
        names += ["bitwise_and", "bitwise_or", "bitwise_xor"]
    if x.dtype.kind != "b":
        names += ["add", "sub", "mul", "div", "rem"]
    if x.dtype.kind in "iu":
        names += ["shift_left", "shift_right_logical", "shift_right_arithmetic"]
    results = {name: getattr(lax, name)(x, y) for name in names}
    return results | {"where": jnp.where(x < y, y, x), "clamp": lax.clamp(y, x, y)}


def unary(x):
    names = {
        "b": ["bitwise_not"],
        "u": ["bitwise_not", "neg", "sign", "square", "clz", "population_count"],
        "i": ["bitwise_not", "neg", "sign", "square", "clz", "population_count", "abs"],
        "f": ["neg", "sign", "square", "abs", "sqrt", "floor", "ceil", "round", "is_finite"],
    }[x.dtype.kind]
    results = {name: getattr(lax, name)(x) for name in names}
    results |= {f"to {dtype}": lax.convert_element_type(x, dtype) for dtype in TYPES}
    if x.dtype.kind != "b":
        results |= {f"power {y}": lax.integer_pow(x, y) for y in (0, 1, 2, 3, 6)}
        results["bits"] = lax.bitcast_convert_type(jnp.where(x == x, x, 0), f"u{x.dtype.itemsize}")
    if x.dtype.kind == "f":
        results |= {"to even": jnp.rint(x), "reciprocal": lax.integer_pow(x, -1)}
    return results


def elementwise(x, y):
    return unary(x) | binary(x, y)


def edge_pairs(dtype):
    return np.array([*itertools.product(edges(dtype), repeat=2)]).T


@pytest.mark.parametrize("dtype", TYPES)
def test_arithmetic_on_every_pair_of_edge_values(dtype):
    x, y = edge_pairs(dtype)
    expected = jax.jit(elementwise)(x, y)
    assert_same(fused(elementwise, x, y), expected)
    one_run = fused(lambda _, x, y: elementwise(x, y), x[:1], shared=(x, y))
    assert_same(jax.tree.map(lambda x: x[0], one_run), expected)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", "float32"])
def test_constants_give_what_variables_do(dtype):
    values = edges(dtype)
    values = np.concatenate([values[:2], values[5:-2:5], values[-2:]])
    pairs = np.meshgrid(values, values, indexing="ij")
    expected = jax.jit(elementwise)(*pairs)

    def with_constants(x):
        known, x = jnp.asarray(values), jnp.full(len(values), x)
        return binary(x, known), binary(known, x), elementwise(known, known[::-1])

    right, left, both = fused(with_constants, values, device=with_lanes(4))
    assert_same(right, {name: expected[name] for name in right})
    assert_same(left, {name: np.transpose(expected[name]) for name in left})
    across = {name: np.fliplr(x).diagonal() for name, x in expected.items()}
    assert_same({name: x[0] for name, x in both.items()}, across)


@pytest.mark.parametrize(("lanes", "name"), [(4, "x86-64"), (8, "haswell")])
def test_older_instruction_sets_compute_alike(lanes, name):
    if "+avx2" not in Cpu.host().features:
        pytest.skip("needs a processor with AVX2")
    for dtype in ("float32", "uint32"):
        x, y = edge_pairs(dtype)
        assert_same(fused(elementwise, x, y, device=Cpu(lanes, name)), jax.jit(elementwise)(x, y))


def test_the_larger_of_two_zeros_does_not_depend_on_the_lanes():
    def larger(x, i):
        return jnp.maximum(x, jnp.zeros(4, x.dtype)[i]), jnp.minimum(-x, -jnp.zeros(4, x.dtype)[i])

    devices = (dataclasses.replace(Cpu.host(), lanes=lanes) for lanes in (1, 8))
    assert_same(*(fused(larger, np.float32([-0.0]), np.int32([1]), device=d) for d in devices))


def test_reduced_precision():
    def rounded(x):
        return [lax.reduce_precision(x, *bits) for bits in [(5, 10), (8, 7), (8, 23), (2, 0)]]

    for dtype in ("float32", "float64"):
        ties = 1 + np.arange(8) * 2.0**-11
        values = [*edges(dtype), *ties, 65519, 65520, 6.1e-5, 6.104e-5, -1e-7, 3.4e38]
        check(rounded, np.array(values, dtype))


def test_a_choice_among_several_cases():
    def choices(which, x):
        return lax.select_n(which % 3, *x), lax.switch(
            which, [jnp.negative, jnp.square, jnp.flip], x
        )

    check(choices, far_indices("int32"), counted("int32", 3))


def test_two_switches_on_one_shared_number():
    def twice(x, which):
        branches = [jnp.negative, jnp.square, jnp.flip]
        return lax.switch(which, branches, lax.switch(which, branches, x))

    check(twice, counted("int32", 3), shared=[np.int32(1)])


def rearranged(x):
    rows, columns = x.shape
    one = jnp.ones((), x.dtype)
    return {
        "transposed": x.T,
        "reversed": [x[::-1], x[::-1, ::-1][1::2, ::3]],
        "reshaped": [x.reshape(columns, rows), lax.reshape(x, (x.size,), (1, 0))],
        "broadcast": lax.broadcast_in_dim(x, (rows, 2, columns), (0, 2)),
        "joined": [jnp.concatenate([x, x[:0], x[:1]]), jnp.concatenate([x[:, :1], x], 1)],
        "stacked": [jnp.stack([x, x[::-1]], axis) for axis in (0, 2)],
        "split": [jnp.split(x, [0, 1], 1), jnp.unstack(x[:2])],
        "tiled": jnp.tile(x, (2, 2)),
        "padded": [
            lax.pad(x, one, widths)
            for widths in (
                [(1, 2, 0), (0, 1, 1)],
                [(-1, 2, 2), (1, -1, 0)],
                [(-rows - 1, 3, 0)] * 2,
            )
            if widths[1][0] + widths[1][1] + columns >= 0
        ],
        "iota": [lax.broadcasted_iota("float32", x.shape, axis) for axis in (0, 1)],
    }


def reduced(x):
    functions = [jnp.max, jnp.min, jnp.argmax, jnp.argmin, partial(jnp.sum, dtype=x.dtype)]
    results = {
        f"{getattr(f, 'func', f).__name__} {axis}": f(x, axis=axis)
        for f in functions
        for axis in (0, 1, None)
    }
    if x.dtype.kind != "f":
        bitwise = lax.reduce_and, lax.reduce_or, lax.reduce_xor
        results["bitwise"] = [f(x, (n % 2,)) for n, f in enumerate(bitwise)]
    if x.dtype.kind != "b":
        running = lax.cumsum, lax.cumprod, lax.cummax, lax.cummin
        results |= {f.__name__: f(x, n % 2, reverse=n % 3 > 0) for n, f in enumerate(running)}
        results |= {"prod": lax.reduce_prod(x, (0,)), "dot": [x @ x[0], x[:, :2].T @ x]}
    return results


SHAPES_AND_TYPES = [
    *[((4, 4), "float32"), ((2, 3), "bool"), ((1, 17), "int64"), ((17, 1), "uint16")],
    *[((9, 2), "int8"), ((6, 3), "bool"), ((2, 33), "float32"), ((2, 32), "int32")],
    ((4, 5), "float64"),
]


@pytest.mark.parametrize(("shape", "dtype"), SHAPES_AND_TYPES[:-2], ids=str)
def test_rearranging(shape, dtype):
    check(rearranged, drawn(edges(dtype), *shape))


@pytest.mark.parametrize(("shape", "dtype"), SHAPES_AND_TYPES, ids=str)
def test_reducing(shape, dtype):
    values = edges(dtype)
    if values.dtype.kind == "f":  # whose sums and products are exact in any order
        values = np.array([*[1, -1, 2, 0.5] * 9, 0, -0.0, np.inf, -np.inf, np.nan], dtype)
    check(reduced, drawn(values, *shape))


def test_products_with_batches_and_wider_results():
    def products(x, y):
        wide = lax.dot_general(x, y, (((2,), (0,)), ((0,), (1,))), preferred_element_type="int32")
        return wide, jnp.einsum("abc,cad->bd", x, y), jnp.outer(x[0, 0], y[0, 0])

    check(products, counted("int8", 2, 3, 4), counted("int8", 4, 2, 5))


def test_a_long_sum_keeps_its_digits():
    x = np.full((2, 100_000), 0.1, np.float32)
    np.testing.assert_allclose(fused(jnp.sum, x), 10_000, rtol=1e-7)


def test_arrays_of_no_entries():
    def with_nothing(x, table, i):
        nowhere, three = jnp.zeros(0, "int32"), jnp.ones((3, 0), x.dtype)
        return {
            "same": [x, x + 1, x.T, jnp.cumsum(x, 0), jnp.tile(x, 2), jnp.max(x, 1)],
            "totals": [x.sum(), x.sum(0), x.prod(0), (x > 0).all(0), (x > 0).any(), three @ x],
            "padded": [lax.pad(x, np.float32(1), [(1, 1, 2), (0, 0, 0)]), jnp.vstack([x, table])],
            "gathered": [table[nowhere], lax.dynamic_slice(table, (i, i), (0, 2)), x[:, i]],
            "scattered": [table.at[nowhere].add(x), lax.dynamic_update_slice(table, x, (i, i))],
            "scanned": lax.scan(lambda total, row: (total + row, row), table[0], x),
            "carried": lax.scan(lambda none, row: (none, row[:0]), x, table),
            "chosen": lax.cond(i > 0, lambda: x, lambda: -x),
            "random": random.key_data(random.split(random.key(i), 0)),
        }

    check(with_nothing, counted("float32", 0, 20), counted("float32", 2, 20), far_indices("int32"))


def indexed(x, i, updates):
    """Straight through `lax`, which leaves negative indices as they are."""
    columns, wraps = x.shape[1], {"allow_negative_indices": False}
    results = {
        "slice": lax.dynamic_slice(x, (i[0, 0], i[0, 1]), (1, columns - 1), **wraps),
        "update": lax.dynamic_update_slice(x, updates[:1, 1:], (i[0, 0], i[0, 1]), **wraps),
    }
    scatters = [lax.scatter_max, lax.scatter_min]
    if x.dtype != bool:
        scatters += [lax.scatter_add, lax.scatter_sub, lax.scatter_mul]
    windows = {
        "rows": (i[:, :1], (1, columns), ((1,), (0,), (0,)), updates),
        "entries": (i, (1, 1), ((), (0, 1), (0, 1)), updates[:, 0]),
        "parts": (i, (1, 2), ((1,), (0,), (1, 0)), updates[:, :2]),
    }
    turns = itertools.cycle(scatters)
    for (name, (at, sizes, axes, new)), mode in itertools.product(
        windows.items(), ("clip", "fill", "promise_in_bounds")
    ):
        gathering, scattering = (
            lax.GatherDimensionNumbers(*axes),
            lax.ScatterDimensionNumbers(*axes),
        )
        results[f"{name} {mode}"] = {
            "gather": lax.gather(x, at, gathering, sizes, mode=mode),
            "set": lax.scatter(x, at[:1], new[:1], scattering, mode=mode),
            (scatter := next(turns)).__name__: scatter(x, at, new, scattering, mode=mode),
        }
    return results


@pytest.mark.parametrize(
    ("shape", "dtype", "index_type", "lanes"),
    [
        ((4, 4), "float32", "int32", 8),
        ((3, 2), "bool", "uint8", 4),
        ((9, 2), "float64", "int64", 8),
        ((6, 3), "bool", "uint32", 4),
        ((7, 5), "int8", "uint64", 8),
        ((200, 4), "int32", "int16", 16),
        ((3, 32), "uint16", "int32", 1),
        ((4, 33), "float32", "int8", 8),
    ],
    ids=str,
)
def test_indices_in_and_far_out_of_range(shape, dtype, index_type, lanes):
    arrays = counted(dtype, *shape), far_indices(index_type, 3, 2), counted(dtype, 3, shape[1])
    check(indexed, *arrays, device=dataclasses.replace(Cpu.host(), lanes=lanes))


def test_indexing_with_shared_tables_and_shared_or_constant_indices():
    def lookups(x, i, shared_x, shared_i):
        tables = x, shared_x, jnp.arange(24.0).reshape(6, 4) % 5, np.arange(24.0).reshape(6, 4)
        return [
            (table[at], table.at[at].add(1), table.at[at, at].get(mode="fill", fill_value=7))
            for table in map(jnp.asarray, tables)
            for at in (i, shared_i, np.array([5, -9, 2**31 - 1]))
        ]

    x, i = counted("float64", 6, 4), far_indices("int32", 2)
    check(lookups, x, i, shared=(x[0], np.array([1, 99], np.int32)))


def test_indexing_with_batch_axes():
    def along_rows(x, i):
        added = jax.vmap(lambda row, at: row.at[at].add(1))(x, i)
        return jnp.take_along_axis(x, i, 1), jnp.take_along_axis(x.T, i.T, 0, mode="clip"), added

    check(along_rows, counted("int32", 5, 6), far_indices("int32", 5, 2))


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64", "int8"])
def test_seeds_make_the_same_keys(dtype):
    check(lambda seed: random.key_data(random.key(seed)), edges(dtype))


def test_random_numbers_bit_for_bit():
    constant = random.split(random.key(5), 3)

    def draws(seed, i):
        key = random.key(seed)
        keys = random.split(key, (3, 6))
        derived = [
            *[
                keys,
                keys[1, i],
                keys.at[0, i].set(key),
                constant[i],
                jnp.where(i > 0, key, keys[0]),
            ],
            *[random.fold_in(key, i), jax.vmap(random.fold_in, (0, None))(constant, i)],
            keys[0].at[i].get(mode="fill"),
            random.wrap_key_data(random.key_data(keys)[::-1]),
            lax.scan(lambda key, _: tuple(random.split(key)), key, length=3)[1],
        ]
        return {
            "keys": [*map(random.key_data, derived)],
            "old style": random.split(random.PRNGKey(seed)),
            "bits": [random.bits(key, (3,), f"uint{bits}") for bits in (8, 16, 32, 64)],
            "many": jax.vmap(lambda key: random.bits(key, (17,)))(keys[0, :2]),
            "uniform": [random.uniform(key, dtype=dtype) for dtype in ("float32", "float64")],
            "whole": random.randint(key, (2,), -3, i, "int32"),
        }

    check(draws, drawn(edges("int64")), far_indices("int32"))


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (5, 4), (0, 2)], ids=str)
def test_a_loop_under_vmap_stops_each_part_in_its_own_time(shape):
    def collatz(start):
        def turn(state):
            n, seen = state
            return jnp.where(n % 2, 3 * n + 1, n // 2), seen.at[n % 3].add(1)

        return lax.while_loop(lambda state: state[0] > 1, turn, (start, jnp.zeros(3, "int32")))

    check(jax.vmap(jax.vmap(collatz)), counted("int32", *shape))


def test_calls_and_identities_are_seen_through():
    def calls(x):
        gradient = jax.grad(lambda x: jax.checkpoint(jax.nn.relu)(x * x - 9).sum())(x)
        here = lax.platform_dependent(x, cpu=jnp.negative, default=jnp.square)
        return gradient, here, lax.optimization_barrier(lax.stop_gradient(jnp.copy(x)))

    check(calls, counted("float32", 3))


REFUSED = {
    "complex": lambda x: jnp.abs(x * 1j),
    "float16": lambda x: x.astype("float16").astype(x.dtype),
    "bfloat16": lambda x: x.astype("bfloat16").astype(x.dtype),
    "svd": lambda x: jnp.linalg.svd(x, compute_uv=False),
    "callback": lambda x: jax.pure_callback(np.negative, jax.typeof(x), x),
    "rbg": lambda x: random.uniform(random.key(x[0, 0].astype("int32"), impl="rbg")),
    "applies a function": lambda x: x.at[0].apply(jnp.negative),
    "algorithm": lambda x: jnp.dot(x, x, precision="BF16_BF16_F32"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_refused_names_its_cause_unless_nothing_needs_it(cause):
    def in_a_loop(x):
        return lax.scan(lambda x, _: (x + 1, REFUSED[cause](x)), x, length=2)

    x = counted("float32", 2, 2)
    with pytest.raises(UnsupportedError, match=cause):
        fused(in_a_loop, x)
    assert_same(fused(lambda x: in_a_loop(x)[0], x), x + 2)


def test_an_unknown_parameter_is_refused_rather_than_ignored():
    newer = Primitive("neg")
    newer.def_abstract_eval(lambda x, **_: x)
    with pytest.raises(UnsupportedError, match="saturating"):
        fused(partial(newer.bind, saturating=True), counted("int32"))


def test_an_effect_is_refused_though_it_has_no_result():
    with pytest.raises(UnsupportedError, match="debug"):
        fused(lambda x: (jax.debug.print("{}", x), x)[1], counted("float32"))
