"""What a function computes now: its traced program, and a digest of that.

JAX keeps traces by function, so it misses an edit to a global, a file or a helper that the function
reads. Tracing afresh sees them all, as constants and operations.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, jaxprs_in_params

from jaxrl_tab.core.authorship import has_users_code, is_ours, module_of
from jaxrl_tab.core.digest import array_digest, digest_of

in_edition = jax.make_user_context(None)
"""Inside `with in_edition(name)`, JAX reuses only what it traced or compiled under that name."""
new_edition = itertools.count().__next__

_OPAQUE = "?"  # begins the digest of a value that comes from code which no trace shows
_CALLS = ("jit", "closed_call", "checkpoint", "remat2")
_HINTS = ("sharding", "layout", "name")


def afresh(tree: Any) -> contextlib.AbstractContextManager[Any]:
    """A context in which any users' code in `tree` is traced as it now stands."""
    return in_edition(new_edition()) if has_users_code(tree) else contextlib.nullcontext()


class Traced:
    """`function` as it stands, for arguments of these shapes. A call runs none of its Python."""

    def __init__(self, function: Callable[..., Any], *shapes: Any) -> None:
        with jax.disable_jit(False):  # which would unroll every scan
            self.jaxpr, self.shapes = jax.make_jaxpr(function, return_shape=True)(*shapes)

    def __call__(self, *arguments: Any) -> Any:
        results = jax.core.eval_jaxpr(self.jaxpr, self.jaxpr.consts, *jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(self.shapes), results)

    @functools.cached_property
    def digest(self) -> str:
        """Of what it computes. Names, source lines and work that no result needs do not count."""
        return combined(_program(self.jaxpr), *result_names(self.shapes))

    @property
    def edition(self) -> Hashable:
        """A name under which to keep what is compiled from it."""
        return new_edition() if self.jaxpr.effects or is_opaque(self.digest) else self.digest


def combined(*digests: str) -> str:
    """One digest for several, which is opaque if any of them is."""
    return _OPAQUE * any(map(is_opaque, digests)) + digest_of(" ".join(digests))


def is_opaque(digest: str) -> bool:
    """Whether two programs with this digest may yet differ, as by what a callback does."""
    return digest.startswith(_OPAQUE)


def opaque(name: str) -> str:
    """The digest of something that is known only by its name."""
    return _OPAQUE + name


def result_names(results: Any) -> list[str]:
    """The keys under which the leaves of `results` lie. Classes and attributes do not count."""
    paths = (path for path, _ in jax.tree.leaves_with_path(results))
    return [repr([k.key for k in path if isinstance(k, jax.tree_util.DictKey)]) for path in paths]


def _program(jaxpr: Jaxpr) -> str:
    arguments = [f"{n}:{_type(var)}" for n, var in enumerate(jaxpr.invars)]
    return combined(*_results(jaxpr, arguments))


def _results(jaxpr: Jaxpr, arguments: list[str]) -> list[str]:
    """A digest for each result, made from the digests of the values that it is computed from."""
    given = [*map(_constant, jaxpr.consts), *arguments]
    digests = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))

    def read(atom: Any) -> str:
        return f"{_constant(atom.val)}:{_type(atom)}" if type(atom) is Literal else digests[atom]

    for eqn in jaxpr.eqns:
        digests.update(zip(eqn.outvars, _equation(eqn, [*map(read, eqn.invars)]), strict=True))
    return [*map(read, jaxpr.outvars)]


def _equation(eqn: JaxprEqn, inputs: list[str]) -> list[str]:
    name, bodies = eqn.primitive.name, list(jaxprs_in_params(eqn.params))
    if name in _CALLS:
        return _results(bodies[0], inputs)
    parameters = [
        combined(key, str(value) if key == "impl" else _parameter(value))
        for key, value in sorted(eqn.params.items())
        # A function beside a jaxpr is its source, or its rule for some transformation.
        if value is not None and not any(hint in key for hint in _HINTS)
        if not (bodies and _is_code(value))
    ]
    whole = combined(name if _is_of_jax(eqn.primitive) else opaque(name), *parameters, *inputs)
    return [f"{whole}.{n}:{_type(var)}" for n, var in enumerate(eqn.outvars)]


@functools.cache
def _is_of_jax(primitive: Any) -> bool:
    """Whether its name says what it does."""
    rule = getattr(primitive.impl, "func", primitive.impl)
    is_known = is_ours(rule) or module_of(rule).startswith("jax.")
    return is_known and primitive.name != "ffi_call" and "callback" not in primitive.name


def _is_code(value: Any) -> bool:
    return not isinstance(value, Jaxpr | tuple) and (callable(value) or " at 0x" in repr(value))


def _parameter(value: Any) -> str:
    if isinstance(value, Jaxpr):
        return _program(value)
    if isinstance(value, tuple | list):
        return combined(*map(_parameter, value))
    if isinstance(value, np.ndarray | jax.Array):
        return _constant(value)
    if isinstance(value, type | np.integer):
        return str(value)
    return opaque("code") if _is_code(value) else repr(value)


def _constant(content: Any) -> str:
    is_unknown = isinstance(content, jax.core.Tracer | jax.Ref)
    return opaque("value") if is_unknown else array_digest(content)


def _type(atom: Any) -> str:
    return f"{getattr(atom.aval, 'dtype', '')}{getattr(atom.aval, 'shape', '')}"
