"""The base of environments, agents, features, policies and schedules."""

import contextlib
import copy
import dataclasses
import functools
from annotationlib import ForwardRef
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import jax

from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.fields import STATIC, PartSpec, Range, ScalarSpec, Spec
from jaxrl_tab.core.inheritance import make_dataclass
from jaxrl_tab.core.parts import Parts, PartsSpec
from jaxrl_tab.core.sweep import Sweep


@contextlib.contextmanager
def naming(field: str) -> Iterator[None]:
    """Put `field` in front of any `ConfigError` raised inside."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{field}: {error}") from None


def is_traced(tree: Any) -> bool:
    """Whether any value in `tree` is known only at run time, and so cannot be checked."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def structure_of(tree: Any) -> tuple[Any, tuple[jax.ShapeDtypeStruct, ...]]:
    """Its structure, and the shape and type of each leaf: all that tracing can see of it."""
    leaves, structure = jax.tree.flatten(tree)
    avals = map(jax.typeof, leaves)
    return structure, tuple(
        jax.ShapeDtypeStruct(a.shape, a.dtype, weak_type=a.weak_type) for a in avals
    )


def children(value: Any) -> dict[str, Any]:
    """The named parts of a component, a dict or `Parts`: the places where a sweep can stand."""
    if isinstance(value, Component):
        return {name: getattr(value, name) for name in settable(type(value))}
    if isinstance(value, Parts):
        return {str(position): part for position, part in enumerate(value)}
    return value if isinstance(value, dict) else {}


def has_sweep(value: Any) -> bool:
    """Whether `value` stands for a grid of settings and not for one."""
    return isinstance(value, Sweep) or any(map(has_sweep, children(value).values()))


class Component:
    """A frozen dataclass that is a pytree: numbers are its leaves, and the rest is static.

    Subclass it and annotate fields. Declare them with `jaxrl_tab.fields` to state a range.
    Any field takes a `sweep(...)` in place of a value.
    """

    _specs: ClassVar[dict[str, Spec]] = {}
    is_base: ClassVar[bool] = True
    """Whether the class is only for subclassing, as in `class Kind(Component, base=True)`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Each subclass gets its own, from its fields."""

    def __init_subclass__(cls, base: bool = False) -> None:
        cls.is_base = base
        make_dataclass(cls)
        cls.__init__ = _with_named_errors(cls.__init__)  # type: ignore[method-assign]
        declared = dataclasses.fields(cls)  # type: ignore[arg-type]
        cls._specs = {field.name: _spec(field) for field in declared if field.init}
        _register_pytree(cls)

    def __post_init__(self) -> None:
        for name, spec in settable(type(self)).items():
            with naming(f"{type(self).__name__}.{name}"):
                object.__setattr__(self, name, clean(spec, getattr(self, name)))
        if not has_sweep(self):
            self.validate()

    def validate(self) -> None:
        """Check what no single field can. In a study this runs for each setting."""

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed, checked like a new one.

        Args:
            **changes: The new values, by field.

        Returns:
            The copy.
        """
        return type(self)(**(children(self) | changes))

    def unchecked(self, **changes: Any) -> Self:
        """A copy with some fields changed and no checks, for use inside a traced function.

        Args:
            **changes: The new values, by field.

        Returns:
            The copy.
        """
        twin = copy.copy(self)
        vars(twin).update(changes)
        return twin

    def error(self, field: str, cause: str) -> ConfigError:
        """The error to raise when a field is wrong.

        Args:
            field: Its name.
            cause: What is wrong, as in "must be even".

        Returns:
            An error whose message names the class and the field.
        """
        return ConfigError(f"{type(self).__name__}.{field}: {cause}")


def settable(cls: Any) -> dict[str, Spec]:
    """The fields that a component's constructor takes, with what each accepts."""
    return cls._specs


def clean(spec: Spec, value: Any) -> Any:
    """`value` as a field of this `spec` stores it. A sweep is checked value by value."""
    if not isinstance(value, Sweep):
        return spec.clean(value)
    if not value.values:
        raise ConfigError("the sweep is empty")
    if any(map(has_sweep, value.values)):
        raise ConfigError("a swept value cannot hold a sweep; give each its own agent in the study")
    return dataclasses.replace(value, values=tuple(map(spec.clean, value.values)))


def parts_spec(item: Spec, doc: str) -> PartsSpec:
    """The spec of a list of such items. One alone stands for a list of one."""

    def convert(value: Any) -> Parts:
        is_list = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0
        return Parts(clean(item, entry) for entry in (value if is_list else [value]))

    return PartsSpec(doc=doc, convert=convert, accepts=f"a list, each {item.accepts}", item=item)


def check_one_setting(name: str, value: Any, kind: type) -> None:
    """Refuse an argument that is not a component of this `kind`, or that holds a sweep."""
    with naming(name):
        if has_sweep(value):
            raise ConfigError("must be one setting, with no sweep")
        PartSpec.of(kind).clean(value)


def _spec(field: dataclasses.Field[Any]) -> Spec:
    """The declared spec, or the one that a plain annotation implies."""
    if "spec" in field.metadata:
        return field.metadata["spec"]
    # It is text if quoted, and a `ForwardRef` if it uses a name that is not defined yet.
    kind = field.type.__forward_arg__ if isinstance(field.type, ForwardRef) else field.type
    annotation = str(getattr(kind, "__name__", kind)).partition("[")[0].rpartition(".")[2]
    if annotation == "float":
        return ScalarSpec(convert=Range(), accepts="a number", optional=field.default is None)
    if annotation in ("int", "bool", "str"):
        return ScalarSpec(static=True, accepts=annotation)
    return STATIC if annotation in ("tuple", "Callable") else Spec()


_OFTEN_MISPLACED = {
    "epsilon": ". It belongs to a policy: policy=EpsilonGreedy(0.1), or in a study file "
    'policy = { name = "EpsilonGreedy", epsilon = 0.1 }',
    "gamma": ". It belongs to the environment",
}


def _with_named_errors(init: Any) -> Any:
    @functools.wraps(init)
    def checked(self: Component, *args: Any, **kwargs: Any) -> None:
        cls: Any = type(self)
        for name in kwargs:
            if name not in settable(cls):
                if type(value := vars(cls).get(name)) in (int, float):
                    example = f"{name}: {type(value).__name__} = {value}"
                    raise self.error(name, f"is no field, as it has no type; write `{example}`")
                error = unknown(f"{cls.__name__} field", name, settable(cls))
                raise ConfigError(f"{error}{_OFTEN_MISPLACED.get(name, '')}")
        for field in [f for f in dataclasses.fields(cls) if f.init and not f.kw_only][len(args) :]:
            required = field.default is field.default_factory is dataclasses.MISSING
            if required and field.name not in kwargs:
                raise self.error(field.name, "is required")
        init(self, *args, **kwargs)

    return checked


def _register_pytree(cls: Any) -> None:
    @functools.cache  # on first use: cloudpickle gives a class its fields after creating it
    def names() -> tuple[list[str], list[str]]:
        statics = [field.name for field in dataclasses.fields(cls) if _spec(field).static]
        return statics, [f.name for f in dataclasses.fields(cls) if f.name not in statics]

    def flatten(component: Component) -> tuple[list[Any], tuple[Any, ...]]:
        statics, leaves = names()
        keyed = [(jax.tree_util.GetAttrKey(name), getattr(component, name)) for name in leaves]
        return keyed, tuple(getattr(component, name) for name in statics)

    def unflatten(static_values: tuple[Any, ...], leaf_values: Any) -> Component:
        # JAX rebuilds pytrees from tracers and placeholders, so this skips the checks.
        (statics, leaves), component = names(), object.__new__(cls)
        vars(component).update(zip(statics + leaves, (*static_values, *leaf_values), strict=True))
        return component

    jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)
