"""The elementary functions, compiled, against NumPy's extended precision and SciPy."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
import pytest
from jax import lax
from scipy import special

from jaxrl_tab.compiler.elementary import FUNCTIONS
from tests.compiler.support import fused

SAMPLES = 4000
WIDE = np.longdouble
PI, LN2 = 4 * np.arctan(WIDE(1)), np.log(WIDE(2))
# Where long double is only double, the references are rounded too.
REFERENCE_ULPS = 0 if np.finfo(WIDE).nmant > 52 else 3

both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.fixture(autouse=True)
def _quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def sinpi(x):
    nearest = np.rint(x)
    result = np.sin(PI * (x - nearest)) * np.where(nearest % 2, -1, 1)
    return np.where(result == 0, np.copysign(0, x), result)


def cospi(x):
    return sinpi(0.5 - abs(x) % 2) + 0


def in_double(function):
    return lambda x: function(x.astype(np.float64))


def erfc(x):
    """SciPy's own erfc rounds x², which costs it hundreds of ulps."""
    head = x.astype(np.float32).astype(WIDE)
    tail = in_double(special.erfcx)(x) * np.exp(-head * head) * np.exp((head - x) * (head + x))
    return np.where((x > 0.5) & (x < 30), tail, in_double(special.erfc)(x))


def lgamma(x):
    """SciPy's gammaln overflows on subnormals, and is negative at −∞."""
    result = np.where(abs(x) < 1e-30, -np.log(abs(x)), in_double(special.gammaln)(x))
    return np.where(np.isinf(x), np.inf, result)


def digamma(x):
    """SciPy's reflection is inexact beside the poles."""
    reflected = in_double(special.digamma)(1 - x) - PI * cospi(x) / sinpi(x)
    return np.where((x < 0) & (x % 1 != 0), reflected, in_double(special.digamma)(x))


class Case(NamedTuple):
    reference: Callable
    ulps: float
    span: float = 8  # most samples lie within ±span
    scipy_ulps: float = 0  # the error of a reference that has only 64 bits
    scale: Callable = np.zeros_like  # a result smaller than this is measured in this one's ulps


def reflection_scale(x):
    return 1 + np.log1p(abs(x)) * (x < 0)


CASES = {
    "exp": Case(np.exp, 1.2, 110),
    "exp2": Case(np.exp2, 1.3, 160),
    "expm1": Case(np.expm1, 1.7),
    "exp2m1": Case(lambda x: np.where(abs(x) < 1, np.expm1(x * LN2), np.exp2(x) - 1), 2.5),
    "logistic": Case(lambda x: 1 / (1 + np.exp(-x)), 2.5, 110),
    "sinh": Case(np.sinh, 2.5),
    "cosh": Case(np.cosh, 2),
    "tanh": Case(np.tanh, 2.5),
    "log": Case(np.log, 1.5),
    "log2": Case(np.log2, 2),
    "log1p": Case(np.log1p, 2),
    "log2p1": Case(lambda x: np.log1p(x) / LN2, 2),
    "asinh": Case(np.arcsinh, 2.5),
    "acosh": Case(np.arccosh, 2.5),
    "atanh": Case(np.arctanh, 2.5, 1),
    "cbrt": Case(np.cbrt, 1),
    "sin": Case(np.sin, 2.5, 7000),
    "cos": Case(np.cos, 2.5, 7000),
    "tan": Case(np.tan, 4),
    "sinpi": Case(sinpi, 2.5),
    "cospi": Case(cospi, 2.5),
    "tanpi": Case(lambda x: sinpi(x) / cospi(x), 4),
    "asin": Case(np.arcsin, 3, 1),
    "acos": Case(np.arccos, 3, 1),
    "atan": Case(np.arctan, 2),
    "asinpi": Case(lambda x: np.arcsin(x) / PI, 3.5, 1),
    "acospi": Case(lambda x: np.arccos(x) / PI, 3.5, 1),
    "atanpi": Case(lambda x: np.arctan(x) / PI, 2.5),
    "erf": Case(in_double(special.erf), 2, scipy_ulps=3),
    "erfc": Case(erfc, 4.5, 28, scipy_ulps=8),
    "erf_inv": Case(lambda x: np.copysign(in_double(special.erfinv)(x), x), 3, 1, scipy_ulps=4),
    "lgamma": Case(lgamma, 5, 12, scipy_ulps=4, scale=lambda x: reflection_scale(x) ** 2),
    "digamma": Case(digamma, 8, 12, scipy_ulps=4, scale=reflection_scale),
    "one_minus_square": Case(lambda x: (1 - x) * (1 + x), 2),
}
BINARY_CASES = {
    "pow": Case(np.power, 1.2, 30),
    "atan2": Case(np.arctan2, 2.5),
    "atan2pi": Case(lambda y, x: np.arctan2(y, x) / PI, 3),
}


def compiled(name, *arrays):
    if not hasattr(lax, f"{name}_p"):
        pytest.skip(f"This JAX has no primitive {name}.")
    with jax.enable_x64(any(array.dtype.itemsize == 8 for array in arrays)):
        result = np.asarray(fused(getattr(lax, name), *arrays))
    assert result.dtype == arrays[0].dtype
    return result


def edges(dtype):
    info = np.finfo(dtype)
    limits = np.array([info.smallest_subnormal, info.smallest_normal, info.eps, info.max], dtype)
    thresholds = [*abs(np.log(limits)), *abs(np.log2(limits)), np.log(info.max) + np.log(2)]
    sizes = np.array([0, 0.5, 1, 1.5, 2, 3, 8, np.inf, np.nan, *limits, *thresholds], dtype)
    sizes = np.concatenate([sizes, np.nextafter(sizes, 0), np.nextafter(sizes, np.inf)])
    return np.concatenate([sizes, -sizes])


def samples(dtype, span, seed=0):
    """Numbers of every exponent, of ordinary sizes, and close to 0 and ±1."""
    rng = np.random.default_rng(seed)
    anything = np.frombuffer(rng.bytes(SAMPLES * np.dtype(dtype).itemsize), dtype)
    signs, small = rng.choice([-1, 1], (2, SAMPLES)), 2 ** rng.uniform(-54, 0, SAMPLES)
    ordinary = rng.uniform(-1, 1, (3, SAMPLES)) * [[1], [3], [span]]
    groups = [anything[~np.isnan(anything)][: SAMPLES * 9 // 10], *ordinary, signs[0] * small]
    return np.concatenate([*groups, signs[0] + signs[1] * small]).astype(dtype)


def pairs(dtype, span):
    x, y = samples(dtype, span), samples(dtype, span, seed=1)
    edge_x, edge_y = np.array([*itertools.product(edges(dtype), repeat=2)]).T
    shuffled = np.random.default_rng(2).permutation(y)
    return np.concatenate([x, x, edge_x]), np.concatenate([y, shuffled, edge_y])


def ulps_off(result, exact, scale=0):
    """The errors in ulps. A wrong NaN, infinity or sign of zero is infinitely far off."""
    rounded = exact.astype(result.dtype)
    largest = np.nextafter(np.finfo(result.dtype).max, 0)
    spacing = np.spacing(np.fmin(np.fmax(abs(rounded), scale), largest).astype(result.dtype))
    errors = np.nan_to_num(abs(result - exact.astype(WIDE)) / spacing, nan=np.inf)
    errors[np.isinf(rounded)] = np.inf
    errors[(np.isinf(rounded) & (result == rounded)) | (np.isnan(exact) & np.isnan(result))] = 0
    errors[(exact == 0) & (np.signbit(result) != np.signbit(exact))] = np.inf
    return errors


def assert_accurate(name, case, *arrays):
    result = compiled(name, *arrays)
    exact = case.reference(*(array.astype(WIDE) for array in arrays))
    errors = ulps_off(result, exact, case.scale(arrays[0]))
    allowed = case.ulps + (case.scipy_ulps + REFERENCE_ULPS) * (result.dtype == np.float64)
    worst = errors.argmax()
    assert errors[worst] <= allowed, ([a[worst] for a in arrays], result[worst], exact[worst])


def assert_identical(result, expected):
    np.testing.assert_array_equal(result, expected)
    is_number = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(result[is_number]), np.signbit(expected[is_number]))


def test_every_function_has_a_test():
    assert {*FUNCTIONS} == {*CASES, *BINARY_CASES, "rem", "nextafter", "fmuladd"}


@both_precisions
@pytest.mark.parametrize("name", CASES)
def test_functions_of_one_number_are_accurate(name, dtype):
    case = CASES[name]
    assert_accurate(name, case, np.concatenate([edges(dtype), samples(dtype, case.span)]))


@both_precisions
@pytest.mark.parametrize("name", BINARY_CASES)
def test_functions_of_two_numbers_are_accurate(name, dtype):
    assert_accurate(name, BINARY_CASES[name], *pairs(dtype, BINARY_CASES[name].span))


@both_precisions
@pytest.mark.parametrize(("name", "reference"), [("rem", np.fmod), ("nextafter", np.nextafter)])
def test_exact_functions_are_exact(name, reference, dtype):
    x, y = pairs(dtype, 1000)
    multiples = y * np.random.default_rng(3).integers(1, 10_000, len(y)).astype(dtype)
    x, y = np.concatenate([x, multiples]), np.concatenate([y, y])
    assert_identical(compiled(name, x, y), reference(x, y))


@both_precisions
@pytest.mark.parametrize("name", ["sin", "cos"])
def test_angles_beside_multiples_of_a_right_angle_keep_their_precision(name, dtype):
    counts = np.concatenate([np.arange(5000), np.random.default_rng(4).integers(2**21, size=5000)])
    # The floats that come closest of all to such a multiple.
    closest = 16367173 * 2.0**72 if dtype is np.float32 else 6381956970095103 * 2.0**797
    assert_accurate(name, CASES[name], np.append(counts * PI / 2, closest).astype(dtype))


@both_precisions
@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("exp", [0], [1]),
        ("log", [1], [0]),
        ("cos", [0], [1]),
        ("logistic", [0], [0.5]),
        ("lgamma", [1, 2], [0, 0]),
        ("exp2", np.arange(-149, 128), np.ldexp(1.0, np.arange(-149, 128))),
        ("log2", np.ldexp(1.0, np.arange(-149, 128)), np.arange(-149, 128)),
        ("cbrt", np.arange(-200, 200) ** 3, np.arange(-200, 200)),
    ],
)
def test_round_values_are_exact(name, x, expected, dtype):
    assert_identical(compiled(name, np.array(x, dtype)), np.array(expected, dtype))


@both_precisions
def test_representable_powers_are_exact(dtype):
    info = np.finfo(dtype)
    grid = itertools.product(range(-200, 200), range(info.nmant))
    cases = [(x, y, x**y) for x, y in grid if abs(x**y) < 2 ** (info.nmant + 1)]
    cases += [(2, k, 2.0**k) for k in range(info.minexp - info.nmant, info.maxexp)]
    cases += [(x * x, 0.5, x) for x in range(1000)]
    cases += [case for x in samples(dtype, 100) for case in [(x, 1, x), (x, 0, 1)]]
    x, y, expected = np.array(cases, dtype).T.copy()
    assert_identical(compiled("pow", x, y), expected)


@both_precisions
def test_pow_takes_an_integer_exponent(dtype):
    # As a float32, the last exponent would be even.
    grid = [*itertools.product(edges(dtype), [*range(-5, 6), 100, 2**24 + 1])]
    x, y = np.array([x for x, _ in grid]), np.array([y for _, y in grid], np.int32)
    assert_accurate("pow", BINARY_CASES["pow"], x, y)


@both_precisions
def test_products_and_sums_round_separately(dtype):
    x, y, z = np.random.default_rng(5).normal(size=(3, 100)).astype(dtype)
    assert_identical(compiled("fmuladd", x, y, z), x * y + z)
    with jax.enable_x64(dtype is np.float64):
        result = fused(lambda x, y, z: lax.polynomial(x, [y, z, 3.0]), x, y, z)
    assert_identical(np.asarray(result), (3 * x + z) * x + y)


def test_normal_draws_agree_with_xla():
    seeds = np.arange(20_000, dtype=np.uint32)

    def draw(seed):
        return jax.random.normal(jax.random.key(seed), dtype=np.float32)

    expected = np.asarray(jax.vmap(draw)(seeds))
    errors = ulps_off(np.asarray(fused(draw, seeds)), expected)
    assert errors[abs(expected) < 2].max() <= 6
    # Before JAX 0.12, XLA's erf_inv is up to 65 ulps off in the tails.
    assert errors.max() <= 70
