"""JAX's elementary functions, written in exactly rounded arithmetic.

A math library's results differ between machines; these do not. They assume IEEE 754 with
subnormals, and that no operation is reordered or contracted to a fused multiply-add.

`FUNCTIONS` maps a primitive's name to a JAX function of float32 or float64 scalars. Trace it with
64-bit types enabled, whatever the precision.
"""

from collections.abc import Callable

from jax import Array

from jaxrl_tab.compiler.elementary import (
    arithmetic,
    error_function,
    exponential,
    gamma,
    inverse_trigonometric,
    logarithm,
    power,
    trigonometric,
)
from jaxrl_tab.compiler.elementary.scalar import Scalar

__all__ = ["FUNCTIONS"]

_ON_SCALARS: dict[str, Callable[..., Scalar]] = {
    "exp": exponential.exp,
    "exp2": exponential.exp2,
    "expm1": exponential.expm1,
    "exp2m1": exponential.exp2m1,
    "logistic": exponential.logistic,
    "sinh": exponential.sinh,
    "cosh": exponential.cosh,
    "tanh": exponential.tanh,
    "log": logarithm.log,
    "log2": logarithm.log2,
    "log1p": logarithm.log1p,
    "log2p1": logarithm.log2p1,
    "asinh": logarithm.asinh,
    "acosh": logarithm.acosh,
    "atanh": logarithm.atanh,
    "pow": power.power,
    "cbrt": power.cbrt,
    "sin": trigonometric.sin,
    "cos": trigonometric.cos,
    "tan": trigonometric.tan,
    "sinpi": trigonometric.sinpi,
    "cospi": trigonometric.cospi,
    "tanpi": trigonometric.tanpi,
    "asin": inverse_trigonometric.asin,
    "acos": inverse_trigonometric.acos,
    "atan": inverse_trigonometric.atan,
    "atan2": inverse_trigonometric.atan2,
    "asinpi": inverse_trigonometric.asinpi,
    "acospi": inverse_trigonometric.acospi,
    "atanpi": inverse_trigonometric.atanpi,
    "atan2pi": inverse_trigonometric.atan2pi,
    "erf": error_function.erf,
    "erfc": error_function.erfc,
    "erf_inv": error_function.erf_inv,
    "lgamma": gamma.lgamma,
    "digamma": gamma.digamma,
    "rem": arithmetic.rem,
    "nextafter": arithmetic.nextafter,
    "one_minus_square": arithmetic.one_minus_square,
    "fmuladd": arithmetic.fmuladd,
}


def _on_arrays(function: Callable[..., Scalar]) -> Callable[..., Array]:
    return lambda *operands: function(*map(Scalar, operands)).value


FUNCTIONS: dict[str, Callable[..., Array]] = {
    name: _on_arrays(function) for name, function in _ON_SCALARS.items()
}
