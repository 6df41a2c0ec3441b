"""Taking an optax optimizer in place of a plain step."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import schedules
from jaxrl_tab.core import fields
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.protocols import Clock
from jaxrl_tab.schedules import Progress
from jaxrl_tab.weights import OptimizedWeights
from jaxrl_tab.weights.forms import with_optimizer

type Optimizer = str | Callable[[Array], Any] | None

_NAMES = (
    "adagrad",
    "adam",
    "adamax",
    "amsgrad",
    "lion",
    "nadam",
    "radam",
    "rmsprop",
    "sgd",
    "yogi",
)
_ACCEPTS = "the name of an optax optimizer, or a function from a learning rate to one"


def _factory(optimizer: str | Callable[[Array], Any]) -> Callable[[Array], Any]:
    import optax  # slow to import, and most runs have no need of it

    factory = getattr(optax, optimizer) if isinstance(optimizer, str) else optimizer
    is_adam = factory in (optax.adam, optax.adamw, optax.amsgrad, optax.nadam, optax.radam)
    return _with_finite_gradients(factory) if is_adam else factory


@functools.cache  # it is a static field, so it must equal itself
def _with_finite_gradients(adam: Callable[..., Any]) -> Callable[[Array], Any]:
    """The root of a moment of 0 has no derivative. This is too small to alter a step."""
    return lambda rate: adam(rate, eps_root=float(jnp.finfo(rate.dtype).tiny))


def _checked(optimizer: Any) -> Any:
    if isinstance(optimizer, str):
        if optimizer not in _NAMES:
            raise unknown("optimizer", optimizer, _NAMES)
        return optimizer
    if not callable(optimizer):
        example = "optax.adam, or lambda rate: optax.chain(optax.clip(1), optax.adam(rate))"
        raise ConfigError(f"must be {_ACCEPTS}, such as {example}; alpha is the learning rate")

    def one_step(table: Array) -> Array:
        return OptimizedWeights.start(table, optimizer).moved(table).table

    try:
        jax.eval_shape(one_step, jax.ShapeDtypeStruct((1, 1), jnp.result_type(float)))
    except Exception as error:
        raise ConfigError(f"must be {_ACCEPTS}; trying it gave: {error}") from None
    return optimizer


def optimizer_field() -> Any:
    """Declare `optimizer`."""
    doc = "Takes the steps, with alpha as its learning rate."
    spec = fields.ScalarSpec(doc=doc, static=True, convert=_checked, accepts=_ACCEPTS)
    return fields.declare(spec, None, kw_only=True)


def check_rate(agent: Any) -> None:
    """Refuse an `alpha` that the agent's `optimizer` could not take as its learning rate."""
    if agent.optimizer is not None and schedules.counts_visits(agent.alpha):
        raise agent.error("alpha", "cannot count visits, as an optimizer moves every weight")


def optimized(
    optimizer: Optimizer, weights: Any, alpha: Any, active: int = 1, factor: Any = 1.0
) -> Any:
    """New `weights` in the form that `optimizer` moves, at a learning rate of `factor` · `alpha`.

    `alpha` may be a schedule, which may depend on how many features are `active`.
    """
    if optimizer is None:
        return weights
    start = Progress(Clock(jnp.int32(0), jnp.int32(0)), None, active)
    return with_optimizer(weights, _factory(optimizer), factor * schedules.current(alpha, start))


def at_rate(optimizer: Optimizer, weights: Any, rate: Array) -> tuple[Any, Array]:
    """As `LinearAgent.at_rate`, for any agent."""
    return (weights, rate) if optimizer is None else (weights.at_rate(rate), jnp.ones(()))
