"""Taking an optax optimizer in place of a plain step."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab import schedules
from jaxrl_tab.agents.linear import LinearAgent, LinearState
from jaxrl_tab.core import fields
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.protocols import Clock, Transition
from jaxrl_tab.features import Active
from jaxrl_tab.schedules import Progress
from jaxrl_tab.weights import DenseTraces, OptimizedWeights, TracedWeights, Weights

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


class Optimizable(LinearAgent, base=True):
    """For an agent that changes its weights once a step, by `add` or by `follow`.

    With an optimizer, `visit` gives a step size of 1 and passes `alpha` on as the learning rate.
    The update as written is then the optimizer's direction of descent.
    """

    optimizer: Any = fields.declare(
        fields.ScalarSpec(
            doc="Takes the steps, with alpha as its learning rate.",
            static=True,
            convert=_checked,
            accepts=_ACCEPTS,
        ),
        None,
        kw_only=True,
    )

    def validate(self) -> None:
        super().validate()
        if self.optimizer is not None and schedules.counts_visits(self.alpha):
            raise self.error("alpha", "cannot count visits, as an optimizer moves every weight")

    def _first_weights(self, table: Array, example: Active) -> Any:
        plain = super()._first_weights(table, example)
        if self.optimizer is None:
            return plain
        if not isinstance(plain, Weights | TracedWeights):
            raise self.error("optimizer", f"cannot move weights held as {type(plain).__name__}")
        start = Progress(Clock(jnp.int32(0), jnp.int32(0)), None, example.width)
        rate = schedules.current(self.alpha, start)
        weights = OptimizedWeights.start(plain.table, _factory(self.optimizer), rate)
        return DenseTraces.start(weights) if isinstance(plain, TracedWeights) else weights

    def visit(
        self, state: LinearState, step: Transition, *args: Any, **options: Any
    ) -> tuple[LinearState, Array]:
        state, alpha = super().visit(state, step, *args, **options)
        if self.optimizer is None:
            return state, alpha
        return state._replace(weights=state.weights.at_rate(alpha)), jnp.ones(())
