"""Building blocks: a float's fields, sums and products with their errors, and polynomials."""

from collections.abc import Mapping, Sequence

from jaxrl_tab.compiler.elementary.scalar import Operand, Scalar


def sign_bit(x: Scalar) -> Scalar:
    return x.to_bits() & -(1 << (x.width - 1))


def times_sign(x: Scalar, signed: Scalar) -> Scalar:
    """`x`, negated if the sign bit of `signed` is set, as it is in −0."""
    return (x.to_bits() ^ sign_bit(signed)).from_bits()


def power_of_two(exponent: Scalar) -> Scalar:
    """2**exponent, for an integer in the range of normal floats."""
    return ((exponent + exponent.exponent_bias) << exponent.fraction_bits).from_bits()


def nearest_integer(x: Scalar) -> tuple[Scalar, Scalar]:
    """`x` rounded, as a float and as an integer, for |x| below 2**(fraction_bits − 1)."""
    # Floats of this size are 1 apart, so the sum rounds, and its low bits hold the integer.
    shifter = x.constant(1.5 * 2.0**x.fraction_bits)
    shifted = x + shifter
    return shifted - shifter, shifted.to_bits() - shifter.value.view(f"i{x.dtype.itemsize}")


def halves(x: Scalar) -> tuple[Scalar, Scalar]:
    """The leading half of the digits of `x`, and the rest."""
    head = (x.to_bits() & -(1 << (x.fraction_bits // 2 + 1))).from_bits()
    return head, x - head


def sum_with_error(larger: Operand, smaller: Scalar) -> tuple[Scalar, Scalar]:
    """The rounded sum and what rounding lost (Dekker, 1971). `larger` may also be 0."""
    total = larger + smaller
    return total, smaller - (total - larger)


def product_with_error(x: Scalar, y: Scalar) -> tuple[Scalar, Scalar]:
    """The rounded product and what rounding lost (Dekker, 1971)."""
    (x_head, x_tail), (y_head, y_tail) = halves(x), halves(y)
    product = x * y
    error = x_head * y_head - product + x_head * y_tail + x_tail * y_head + x_tail * y_tail
    return product, error


def polynomial(x: Scalar, coefficients: Mapping[int, Sequence[float]]) -> Scalar:
    """The polynomial for the width of `x`, lowest degree first.

    Estrin's scheme keeps the chain of dependent operations short.
    """
    terms = [x.constant(coefficient) for coefficient in coefficients[x.width]]
    return _estrin(x, terms)


def careful_polynomial(x: Scalar, coefficients: Mapping[int, Sequence[float]]) -> Scalar:
    """As `polynomial`, but adds the two largest terms last, where their rounding would show."""
    first, second, *rest = (x.constant(coefficient) for coefficient in coefficients[x.width])
    return first + x * (second + x * _estrin(x, rest))


def _estrin(x: Scalar, terms: list[Scalar]) -> Scalar:
    pairs = [low + x * high for low, high in zip(terms[::2], terms[1::2], strict=False)]
    pairs += terms[2 * len(pairs) :]
    return pairs[0] if len(pairs) == 1 else _estrin(x * x, pairs)
