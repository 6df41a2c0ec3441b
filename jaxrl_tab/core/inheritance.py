"""Making a class a frozen dataclass whose fields are inherited as its methods are."""

import annotationlib
import copy
import dataclasses
from dataclasses import MISSING, Field
from typing import Any

type Fields = dict[str, Field[Any]]


def make_dataclass(cls: Any) -> None:
    """As `dataclasses.dataclass`, but for four things.

    A field comes from the first class of the MRO that declares it, whatever the order of the bases.
    An assignment with no annotation changes an inherited default. A default may be an array or a
    list. And a required field that follows one with a default is given by keyword.
    """
    annotations = annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF)
    inherited: Fields = {}
    nearest: Fields = {}
    for base in reversed(cls.__mro__[1:]):
        if dataclasses.is_dataclass(base):
            inherited |= {field.name: field for field in dataclasses.fields(base)}
        nearest |= vars(base).get("_declared", None) or _assigned(base, nearest)
    annotated = {
        name: _as_field(getattr(cls, name, MISSING), annotation)
        for name, annotation in annotations.items()
        if annotation is not dataclasses.KW_ONLY and "ClassVar" not in str(annotation)
    }
    declared = annotated | {n: f for n, f in _assigned(cls, nearest).items() if n not in annotated}
    overruled = {name: f for name, f in nearest.items() if f is not inherited.get(name)}
    stated = {name: copy.copy(field) for name, field in (overruled | declared).items()}

    _require_by_keyword(inherited | stated, stated)
    unhashable = {n: f.default for n, f in stated.items() if type(f.default).__hash__ is None}
    for name, default in unhashable.items():
        stated[name].default, stated[name].default_factory = MISSING, lambda same=default: same
    for name, field in stated.items():
        setattr(cls, name, field)
    if added := {name: f.type or Any for name, f in stated.items() if name not in annotations}:
        cls.__annotations__ = annotations | added
    dataclasses.dataclass(cls, frozen=True, eq=False)
    for name, default in unhashable.items():
        stated[name].default, stated[name].default_factory = default, MISSING
    cls._declared = {name: stated[name] for name in declared}


def _as_field(value: Any, annotation: Any) -> Field[Any]:
    field = copy.copy(value) if isinstance(value, Field) else dataclasses.field(default=value)
    field.type = annotation
    return field


def _assigned(cls: type, inherited: Fields) -> Fields:
    """The fields, and the new defaults, in the body of a class that is not yet processed."""
    if "_declared" in vars(cls):
        return {}
    assigned = dict(vars(cls).get("__dataclass_fields__", {}))
    for name, value in vars(cls).items():
        if isinstance(value, Field):
            assigned[name] = value
        elif name in inherited and name not in assigned:
            field = assigned[name] = copy.copy(inherited[name])
            field.default, field.default_factory = value, MISSING
    return assigned


def _require_by_keyword(fields: Fields, changeable: Fields) -> None:
    follows_a_default = False
    for name, field in fields.items():
        if field.init and field.kw_only is not True:
            is_required = field.default is field.default_factory is MISSING
            if is_required and follows_a_default and name in changeable:
                field.kw_only = True
            follows_a_default |= not is_required
