"""How a solver is called: its settings, its precision and its compiled form."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.authorship import has_users_code, jit_if_built_in
from jaxrl_tab.core.component import check_one_setting, is_traced, naming
from jaxrl_tab.core.conversions import forget_conversions_in
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.model_checks import check_numbers
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.planning import padding
from jaxrl_tab.planning.backup import Backup
from jaxrl_tab.policies import FixedPolicy, Table

MAX_ITERATIONS = 100_000
_RANGES = {
    "tolerance": fields.Range(0),
    "max_iterations": fields.Range(1, whole=True),
    "horizon": fields.Range(1, whole=True),
    "epsilon": fields.Range(0, 1),
}
_UNTUNED = {
    "xla_backend_optimization_level": 0,
    "xla_llvm_disable_expensive_passes": True,
    "xla_disable_hlo_passes": "tree_reduction_rewriter",  # it splits each reduction in two
}
_backup = jax.jit(Backup.of, static_argnums=(1, 2))
_model = jit_if_built_in(lambda env: env.model())


class Tabulated(Environment):
    """A model that is already built. It is for planning, and cannot be stepped."""

    tables: Model

    @classmethod
    def of(cls, env: Environment) -> Tabulated:
        if is_users := has_users_code(env):
            forget_conversions_in(env.model)
        model = _model(env)
        if is_users:
            check_numbers(env, model)
        return cls(model, gamma=env.gamma)

    def model(self) -> Model:
        return self.tables

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self.tables.num_states)

    @property
    def num_actions(self) -> int:
        return self.tables.num_actions

    def legal_actions(self, observation: Array) -> Array | None:
        return None if self.tables.legal is None else jnp.asarray(self.tables.legal)[observation]


def solver[T](solve: Callable[..., T]) -> Callable[..., T]:
    """Make `solve(backup, ...)` a compiled function of `(env, ...)`, in float64 unless traced.

    An argument that is a `FixedPolicy` arrives as `[action, state]` probabilities. Keywords are
    static.
    """
    return _on_environments(_compiled(solve))


def padding_solver[T](solve: Callable[..., T]) -> Callable[..., T]:
    """A `solver` that takes far longer to compile than to solve a small task.

    So all small tasks share one shape, whose machine code is left untuned.
    """
    tuned, untuned = _compiled(solve), _compiled(solve, compiler_options=_UNTUNED)

    def by_size(backup: Backup, *args: Any, **static: Any) -> T:
        if not (backup.calls_host and padding.is_small(backup)):
            return tuned(backup, *args, **static)
        found = untuned(*padding.padded(backup, args), **static)
        return padding.trimmed(jax.device_get(found), backup)

    return _on_environments(by_size)


@contextlib.contextmanager
def precision_for(*inputs: Any) -> Iterator[None]:
    """Work at once and in float64, unless the `inputs` are traced."""
    if is_traced(inputs):
        yield
    else:
        with jax.core.eval_context(), jax.enable_x64(True):
            yield


def tabulated(policy: FixedPolicy, env: Environment) -> FixedPolicy:
    """`policy` in a form that runs none of the user's code."""
    if not has_users_code(policy):
        return policy
    env = Tabulated.of(env)
    forget_conversions_in(policy.tabulate, env)
    return Table([0]).unchecked(table=policy.tabulate(env))


def checked(*, optional: tuple[str, ...] = ("epsilon",), **settings: Any) -> list[Any]:
    """A solver's settings, in order, each within its range. The `optional` ones may be `None`."""
    values = []
    for name, value in settings.items():
        with naming(name):
            values.append(None if value is None and name in optional else _RANGES[name](value))
    return values


def _afresh(env: Environment, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Users' code runs outside the compiled solver, whose cache cannot see that code change."""
    args = tuple(tabulated(a, env) if isinstance(a, FixedPolicy) else a for a in args)
    return Tabulated.of(env) if has_users_code(env) else env, *args


def _compiled[T](solve: Callable[..., T], **options: Any) -> Callable[..., T]:
    return jax.jit(solve, static_argnames=inspect.getfullargspec(solve).kwonlyargs, **options)


def _on_environments[T](solve: Callable[..., T]) -> Callable[..., T]:
    """The model is built apart from `solve`, which is thus compiled once for each shape."""

    def call(env: Environment, *args: Any, **static: Any) -> T:
        check_one_setting("env", env, Environment)
        discounted = None if is_traced(env.gamma) else float(env.gamma) < 1
        is_known = not is_traced((env, args))
        with precision_for(env, args):
            env, *given = _afresh(env, args)
            backup = _backup(env, discounted, is_known)
            given = [_laid_out(a, env, backup) if isinstance(a, FixedPolicy) else a for a in given]
            found = solve(backup, *given, **static)
            return jax.device_get(found) if is_known else found

    return call


@jax.jit
def _laid_out(policy: FixedPolicy, env: Environment, backup: Backup) -> Array:
    table = jnp.where(backup.legal, policy.tabulate(env).T, 0)
    return table / jnp.where(backup.terminal, 1, table.sum(0))[None]
