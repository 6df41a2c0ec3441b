"""Prints jaxrl_tab/compiler/elementary/coefficients.py. Needs mpmath.

Each polynomial is the shortest near-minimax fit whose error is a small share of a rounding.
"""

import textwrap
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np

mp.mp.dps = 80
NODES = 160
FLOATS = {32: np.float32, 64: np.float64}
ROUNDING = {32: 2.0**-24, 64: 2.0**-53}
# Results are rounded to floats, so a fit ends a little beyond the exact range.
HALF_LN2, ROOT_TWO, LARGEST_S_SQUARED = 0.3467, 1.4143, 0.02944


class Fit(NamedTuple):
    meaning: str
    function: Callable
    interval: tuple[float, float] | dict[int, tuple[float, float]]
    weight: Callable  # turns the polynomial's error into the result's relative error
    tolerance: float = 0.25  # in roundings
    widths: tuple[int, ...] = (32, 64)


def of_root(function):
    return lambda square: function(mp.sqrt(square))


def erf_inv_factor(w):
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def erf_inv_tail(v):
    root = (v + 0.5625) ** -2
    return erf_inv_factor(root**2) / root - 1


def scaled_erfc(t):
    x = 2 * (1 + t) / (1 - t)
    return (x + 0.5) * mp.exp(x * x) * mp.erfc(x)


def stirling_rest(x):
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


FITS = {
    "EXP": Fit(
        "exp(r) = 1 + r + r²·P(r)",
        lambda r: (mp.expm1(r) - r) / r**2,
        (-HALF_LN2, HALF_LN2),
        lambda r: r * r / abs(mp.expm1(r)),
    ),
    "LOG": Fit(
        "log(1 + f) = f + f²·P(f)",
        lambda f: (mp.log1p(f) - f) / f**2,
        (-0.293, ROOT_TWO - 1),
        lambda f: f * f / abs(mp.log1p(f)),
        tolerance=0.6,
        widths=(32,),
    ),
    "ATANH": Fit(
        "2 atanh(s) = 2s + s³·P(s²)",
        of_root(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        (0, LARGEST_S_SQUARED),
        lambda square: square / 2,
        widths=(64,),
    ),
    "ATANH_TAIL": Fit(
        "2 atanh(s) = 2s + ⅔s³ + s⁵·P(s²)",
        of_root(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        (0, LARGEST_S_SQUARED),
        lambda square: square**2 / 2,
        tolerance=1e-4,
        widths=(64,),
    ),
    "SIN": Fit(
        "sin(r) = r + r³·P(r²)",
        of_root(lambda r: (mp.sin(r) - r) / r**3),
        (0, 0.64),
        lambda square: square,
    ),
    "COS": Fit(
        "cos(r) = 1 + r²·P(r²)",
        of_root(lambda r: (mp.cos(r) - 1) / r**2),
        (0, 0.64),
        lambda square: square,
    ),
    "ATAN": Fit(
        "atan(t) = t + t³·P(t²)",
        of_root(lambda t: (mp.atan(t) - t) / t**3),
        (0, 0.25),
        lambda square: square,
    ),
    "ERF": Fit("erf(x) = x + x·P(x²)", of_root(lambda x: mp.erf(x) / x - 1), (0, 1), lambda _: 1),
    "ERFC": Fit(
        "erfc(x) = exp(−x²)·P((x − 2) / (x + 2)) / (x + ½)",
        scaled_erfc,
        {32: (-0.6, 0.68), 64: (-0.6, 0.87)},
        lambda t: 1 / scaled_erfc(t),
    ),
    "ERF_INV": Fit(
        "erf_inv(x) = x·P(2 − w), where w = −log(1 − x²) is at most 5",
        lambda v: erf_inv_factor(2 - v),
        (-3, 2),
        lambda v: 1 / erf_inv_factor(2 - v),
        tolerance=0.5,
    ),
    "ERF_INV_TAIL": Fit(
        "erf_inv(x) = x·√w·(1 + P(w**−¼ − 9/16)), where w is at least 5",
        erf_inv_tail,
        {32: (-0.063, 0.107), 64: (-0.155, 0.107)},
        lambda _: 1,
    ),
    "LGAMMA": Fit(
        "lgamma(2 + t) = t·P(t)", lambda t: mp.loggamma(2 + t) / t, (-0.5, 0.5), lambda _: 4
    ),
    "LGAMMA_STIRLING": Fit(
        "lgamma(x) = (x − ½)·log(x) − x + log(2π)/2 + P(1/x²)/x",
        of_root(lambda inverse: stirling_rest(1 / inverse)),
        (0, 1 / 64),
        lambda square: mp.sqrt(square) / 8,
    ),
    "DIGAMMA_STIRLING": Fit(
        "digamma(x) = log(x) − 1/(2x) − P(1/x²)/x²",
        of_root(lambda v: (-mp.log(v) - v / 2 - mp.digamma(1 / v)) / v**2),
        (0, 1 / 64),
        lambda square: square,
    ),
}


def shortest_polynomial(fit, width):
    low, high = fit.interval[width] if isinstance(fit.interval, dict) else fit.interval
    nodes = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(NODES) + 0.5) / NODES)
    exact_nodes = np.array([mp.mpf(node) for node in nodes])
    targets = np.array([fit.function(node) for node in exact_nodes])
    weights = np.array([float(fit.weight(node)) for node in exact_nodes])

    def residuals(coefficients):
        return (targets - np.polynomial.polynomial.polyval(exact_nodes, coefficients)).astype(float)

    for length in range(2, 40):
        coefficients = np.array([mp.mpf(0)] * length)
        # Each pass fits what the last one left, so float64 can solve for more than its precision.
        for _ in range(3):
            coefficients += minimax(nodes, residuals(coefficients), weights, length)
        if max(abs(residuals(coefficients)) * weights) < fit.tolerance * ROUNDING[width]:
            break
    else:
        raise ValueError(f"No polynomial fits {fit.meaning} in {width} bits.")
    # The later coefficients make up for the rounding of each earlier one.
    for degree in range(length):
        coefficients[degree] = mp.mpf(float(FLOATS[width](float(coefficients[degree]))))
        if free := length - degree - 1:
            factor = nodes ** (degree + 1)
            rest = residuals(coefficients) / factor
            coefficients[degree + 1 :] += minimax(nodes, rest, weights * abs(factor), free)
    return coefficients


def minimax(nodes, targets, weights, length):
    """Lawson's algorithm: least squares, reweighted toward the largest errors."""
    scale = max(abs(nodes))
    basis = np.vander(nodes / scale, length, increasing=True) * weights[:, None]
    emphasis = np.ones(NODES)
    for _ in range(12):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis * root[:, None], targets * weights * root, rcond=1e-17)[0]
        errors = abs(basis @ solution - targets * weights)
        emphasis = emphasis * errors / max(emphasis * errors) + 1e-6
    return solution / scale ** np.arange(length)


def parts(number, places, rounding=mp.nint):
    """`number` as a sum: parts that end at these binary places, and the rest."""
    if not places:
        return [number]
    head = rounding(number * 2 ** places[0]) / 2 ** places[0]
    return [head, *parts(number - head, places[1:], rounding)]


def print_table(name, meaning, rows):
    print(f"\n# {meaning}\n{name} = {{")
    for width, numbers in rows.items():
        text = ", ".join(str(FLOATS[width](float(number))) for number in numbers)
        lines = textwrap.wrap(f"{width}: ({text}),", 96, subsequent_indent=" " * 5)
        print(textwrap.indent("\n".join(lines), " " * 4))
    print("}")


def main():
    print('"""Constants by float width, written by scripts/fit_elementary.py. Do not edit.\n')
    print('Polynomials start at the lowest degree.\n"""\n\n# fmt: off')
    for name, fit in FITS.items():
        print_table(name, fit.meaning, {w: shortest_polynomial(fit, w) for w in fit.widths})
    for name, meaning, number, places, rounding in [
        ("LN2_PARTS", "ln 2", mp.log(2), {32: [15], 64: [40]}, mp.floor),
        ("QUARTER_PI_PARTS", "π/4", mp.pi / 4, {32: [21], 64: [50]}, mp.nint),
        ("HALF_PI_PARTS", "π/2", mp.pi / 2, {32: [11, 24, 37], 64: [32, 66, 100]}, mp.nint),
    ]:
        rows = {width: parts(number, places[width], rounding) for width in places}
        print_table(name, f"{meaning} as a sum, whose leading parts have exact multiples", rows)
    with mp.workprec(1300):
        digits = f"{int(2 / mp.pi * 2**1168):x}"
    print("\n# The hexadecimal digits of 2/π\nTWO_OVER_PI = (")
    print("\n".join(f'    "{line}"' for line in textwrap.wrap(digits, 80)) + "\n)")


if __name__ == "__main__":
    main()
