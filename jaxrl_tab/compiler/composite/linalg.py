"""Factorizations and triangular solves, unblocked and in place."""

from functools import partial

import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.compiler.composite.loops import loop, over_batch, read, swap, write


def cholesky(operand: Array) -> Array:
    """Like LAPACK's, it reads and writes the lower triangle only."""
    _require_real(operand)
    return over_batch(_cholesky, operand.ndim - 2, operand)


def triangular_solve(
    a: Array,
    b: Array,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    conjugate_a: bool,
    unit_diagonal: bool,
) -> Array:
    _require_real(a)
    if b.size == 0:
        return b
    # X A = B is Aᵀ Xᵀ = Bᵀ.
    if transpose_a == left_side:
        a, lower = a.mT, not lower
    substitute = partial(_substitute, lower=lower, unit_diagonal=unit_diagonal)
    solution = over_batch(substitute, a.ndim - 2, a, b if left_side else b.mT)
    return solution if left_side else solution.mT


def lu(operand: Array) -> list[Array]:
    _require_real(operand)
    factors, pivots = over_batch(_lu, operand.ndim - 2, operand)
    return [factors, pivots, lu_pivots_to_permutation(pivots, permutation_size=operand.shape[-2])]


def lu_pivots_to_permutation(pivots: Array, *, permutation_size: int) -> Array:
    def permute(pivots: Array) -> Array:
        identity = lax.iota(jnp.int32, permutation_size)
        return loop(0, pivots.size, lambda row, rows: swap(rows, row, read(pivots, row)), identity)

    return over_batch(permute, pivots.ndim - 1, pivots)


def _require_real(matrix: Array) -> None:
    if jnp.issubdtype(matrix.dtype, jnp.complexfloating):
        raise NotImplementedError("linear algebra on complex numbers")


def _cholesky(matrix: Array) -> Array:
    size = len(matrix)

    def remainder(factor: Array, row: Array, column: Array) -> Array:
        def subtract(k: Array, rest: Array) -> Array:
            return rest - read(factor, row, k) * read(factor, column, k)

        return loop(0, column, subtract, read(factor, row, column))

    def finish_column(column: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        factor, definite = state
        square = remainder(factor, column, column)
        diagonal = jnp.sqrt(square)

        def finish_entry(row: Array, factor: Array) -> Array:
            return write(factor, remainder(factor, row, column) / diagonal, row, column)

        factor = loop(column + 1, size, finish_entry, write(factor, diagonal, column, column))
        return factor, definite & (square > 0)

    factor, definite = loop(0, size, finish_column, (matrix, jnp.array(True)))
    return jnp.where(definite, factor, jnp.nan)


def _substitute(a: Array, b: Array, *, lower: bool, unit_diagonal: bool) -> Array:
    def nth_row(count: Array) -> Array:
        return count if lower else len(a) - 1 - count

    def solve_row(solved: Array, x: Array) -> Array:
        row = nth_row(solved)

        def subtract(count: Array, rest: Array) -> Array:
            known = nth_row(count)
            return rest - read(a, row, known) * read(x, known)

        rest = loop(0, solved, subtract, read(x, row))
        return write(x, rest if unit_diagonal else rest / read(a, row, row), row)

    return loop(0, len(a), solve_row, b)


def _lu(matrix: Array) -> tuple[Array, Array]:
    rows, columns = matrix.shape

    def eliminate_column(k: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        factors, pivots = state

        def keep_larger(row: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
            entry = read(factors, row, k)
            larger = abs(entry) > abs(best[1])
            return lax.select(larger, row, best[0]), lax.select(larger, entry, best[1])

        pivot_row, pivot = loop(k + 1, rows, keep_larger, (k, read(factors, k, k)))
        # Below a zero pivot all is zero, and a singular matrix still has finite factors.
        divisor = jnp.where(pivot == 0, 1, pivot)

        def eliminate_row(row: Array, factors: Array) -> Array:
            ratio = read(factors, row, k) / divisor

            def subtract(column: Array, factors: Array) -> Array:
                entry = read(factors, row, column) - ratio * read(factors, k, column)
                return write(factors, entry, row, column)

            return loop(k + 1, columns, subtract, write(factors, ratio, row, k))

        eliminated = loop(k + 1, rows, eliminate_row, swap(factors, k, pivot_row))
        return eliminated, write(pivots, pivot_row, k)

    steps = min(rows, columns)
    return loop(0, steps, eliminate_column, (matrix, jnp.zeros(steps, jnp.int32)))
