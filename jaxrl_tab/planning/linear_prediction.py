"""What linear prediction converges to, and how far given weights are from the truth."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core import fields
from jaxrl_tab.core.authorship import jit_if_built_in
from jaxrl_tab.core.component import check_one_setting, naming
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.protocols import Environment, state_count
from jaxrl_tab.features import Features, as_vector
from jaxrl_tab.kernels.bellman import total
from jaxrl_tab.kernels.gp import product
from jaxrl_tab.planning.backup import Backup
from jaxrl_tab.planning.evaluation import evaluate_policy, fixed_policy, returns
from jaxrl_tab.planning.solver import MAX_ITERATIONS, precision_for, solver
from jaxrl_tab.planning.visits import visitation

_MOST_FEATURES, _MOST_ENTRIES = 4096, 2**24


class FixedPoint(NamedTuple):
    """The weights at which linear TD(λ) settles, and the means to score any others.

    Attributes:
        weights: The `[feature]` weights w at which the expected update `b - a @ w` is 0. If there
            are many, it holds the shortest.
        features: The `[state, feature]` matrix X.
        shares: The `[state]` distribution μ that weights the errors.
        true_values: The target policy's `[state]` values.
        a: The `[feature, feature]` matrix A of the expected update.
        b: The `[feature]` vector b of the expected update.
        slope: A matrix with a column for each feature. The projected Bellman error of w is the
            length of `offset - slope @ w`.
        offset: The vector in that formula, with an entry for each row of `slope`.
    """

    weights: Array
    features: Array
    shares: Array
    true_values: Array
    a: Array
    b: Array
    slope: Array
    offset: Array

    def value_error(self, weights: Array) -> Array:
        """Measure how far some weights' values are from the truth: √(Σ μ (Xw − v)²).

        Args:
            weights: The `[..., feature]` weights, with any leading axes, such as one for seeds.

        Returns:
            The root of the mean square value error, with the shape of the leading axes.

        References:
            Sutton and Barto (2018), equation 9.1.
        """
        return weighted_error(self.shares, weights @ self.features.T, self.true_values)

    def projected_bellman_error(self, weights: Array) -> Array:
        """Measure the part of the one-step Bellman error that the features can represent.

        Gradient-TD methods minimize its square, and it is 0 at the fixed point of TD(0).

        Args:
            weights: The `[..., feature]` weights, with any leading axes, such as one for seeds.

        Returns:
            The root of the mean square projected Bellman error under μ, with the shape of the
            leading axes.

        References:
            Sutton and Barto (2018), section 11.4.
        """
        return ((self.offset - weights @ self.slope.T) ** 2).sum(-1) ** 0.5


def td_fixed_point(
    env: Environment,
    features: Features,
    policy: Any = None,
    *,
    behavior: Any = None,
    lam: Any = 0.0,
    drawn: Any = None,
) -> FixedPoint:
    """Find the weights at which linear TD(λ) settles, if it settles at all.

    Use it to tell how much of an agent's error is due to its features and its λ, and how much to
    learning that is unfinished. Off-policy, the fixed point may exist although TD diverges from it.

    Args:
        env: An environment with a finite model, and with no sweep in it.
        features: The features. There may be at most 4,096, and at most 2²⁴ features × states.
        policy: The policy to evaluate, or `None` for the uniform one. It may be `[state, action]`
            probabilities, an action for each state, a function of the state, a `FixedPolicy` or a
            `Solution`.
        behavior: The policy whose visits weight the states, in any of the same forms. By default it
            is `policy`.
        lam: λ, from 0 to 1. At 1, the answer has the least value error of any weights.
        drawn: What `features.draw` returned, for features that are drawn for each run.

    Returns:
        The `FixedPoint`.

    References:
        Sutton and Barto (2018), sections 9.4 and 12.2.
    """
    check_one_setting("env", env, Environment)
    check_one_setting("features", features, Features)
    with naming("lam"):
        lam = fields.Range(0, 1)(lam)
    check_size(env, features)
    target = fixed_policy(env, policy)
    with naming("behavior"):
        shares = visitation(env, target if behavior is None else behavior)
    values = evaluate_policy(env, target).values
    with precision_for(env, features, drawn):
        matrix = _feature_matrix(env, features, drawn)
    return _td_fixed_point(env, target, matrix, shares, values, lam)


@solver
def _td_fixed_point(
    backup: Backup,
    policy: Array,
    matrix: Array,
    shares: Array,
    values: Array,
    lam: Any,
) -> FixedPoint:
    def ahead(column: Array) -> Array:
        return backup.gamma * total(policy * backup.ahead(column))

    def along_trace(column: Array) -> Array:
        fading = backup.unchecked(gamma=lam * backup.gamma)
        summed, sweeps, _ = returns(fading, policy, column, MAX_ITERATIONS)
        return jnp.where(sweeps < MAX_ITERATIONS, summed, jnp.nan)

    rewards = total(policy * backup.reward)
    falls = matrix - lax.map(ahead, matrix.T).T
    weighted, basis = matrix.T * shares[None], projection(matrix, shares)
    # Both sides in one map, so that the linear solver is compiled once.
    sides = product(weighted, lax.map(along_trace, jnp.vstack([falls.T, rewards])).T)
    a, b = sides[:, :-1], sides[:, -1]
    slope, offset = product(basis, falls), product(basis, rewards)
    return FixedPoint(product(jnp.linalg.pinv(a), b), matrix, shares, values, a, b, slope, offset)


def weighted_error(shares: Array, estimates: Array, truth: Array) -> Array:
    """The root mean square difference over states, in NumPy or JAX."""
    return ((estimates - truth) ** 2 * shares).sum(-1) ** 0.5


def check_size(env: Environment, features: Features) -> None:
    """Refuse features whose matrix would be too large to factorize."""
    size = features.size(env)
    if size > _MOST_FEATURES or size * state_count(env, "an exact answer") > _MOST_ENTRIES:
        limits = f"{_MOST_FEATURES:,} features, and {_MOST_ENTRIES:,} features × states"
        raise ConfigError(f"features: are {size:,}; the limits of an exact answer are {limits}")


def feature_matrix(env: Environment, features: Features, drawn: Any = None) -> Array:
    """Every state's features, as `[state, feature]`."""

    def row(state: Array) -> Array:
        return as_vector(features.encode(env, state, drawn), features.size(env))

    return jax.vmap(row)(jnp.arange(env.model().num_states, dtype=jnp.int32)).astype(float)


_feature_matrix = jit_if_built_in(feature_matrix)


def projection(matrix: Array, shares: Array) -> Array:
    """The map from values by state to coordinates in the columns' span, orthonormal under μ.

    It never forms XᵀDX, which is singular where features are redundant, as Baird's are.
    """
    roots = jnp.sqrt(shares)
    basis, lengths, _ = jnp.linalg.svd(roots[:, None] * matrix, full_matrices=False)
    spanned = lengths > 10 * len(lengths) ** 0.5 * jnp.finfo(lengths.dtype).eps * lengths[0]
    return jnp.where(spanned[:, None], basis.T, 0) * roots[None]
