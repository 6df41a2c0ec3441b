"""Looking at the numbers of a user's finite task, before any run samples from them."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

import jax

from jaxrl_tab.core.component import is_traced, structure_of
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.model_checks import check_numbers
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.core.tracing import Traced, in_edition


class _Builder(Traced):
    """Builds a model. Two that compute the same are equal, so they share their machine code."""

    def __init__(self, env: Environment) -> None:
        super().__init__(lambda env: env.draw(jax.random.key(0)).model(), env)
        self.is_closed = not is_traced(self.jaxpr.consts)
        self._name: Hashable = self.is_closed and (self.edition, jax.tree.structure(env))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Builder) and self._name == other._name

    def __hash__(self) -> int:
        return hash(self._name)


def check_sampled_model(edition: int, env: Environment) -> None:
    """Refuse `env` if its model, as the code stands in this `edition`, makes no task."""
    if is_traced(env) or jax.config.jax_disable_jit:
        return
    if (builder := _builder(edition, structure_of(env))).is_closed:
        with jax.core.eval_context():  # at once, even under the caller's `jit`
            check_numbers(env, _compiled(builder)(env))


@functools.lru_cache(16)  # a sweep asks for each of its environments
def _builder(edition: int, env_structure: Any) -> _Builder:
    with in_edition(edition):
        return _Builder(jax.tree.unflatten(*env_structure))


@functools.lru_cache(16)
def _compiled(builder: _Builder) -> Callable[[Environment], Model]:
    return jax.jit(builder.__call__, compiler_options={"xla_backend_optimization_level": 0})
