"""A Griffe extension for classes that are made of fields: components and named tuples."""

import dataclasses
import functools
import inspect
import re

import griffe

from jaxrl_tab.cli.catalogue import FIELD_COLUMNS, field_rows
from jaxrl_tab.core.component import Component

_EITHER, _KEYWORD = griffe.ParameterKind.positional_or_keyword, griffe.ParameterKind.keyword_only
# The table of fields goes where a function has its arguments: before these sections, or last.
_CLOSING = re.compile(r"\n\n(?:Examples|References):\n|\Z")


class Fields(griffe.Extension):
    def on_class(self, *, cls, **_):
        if component := _components().get(cls.path):
            _describe_component(cls, component)
        elif "NamedTuple" in map(str, cls.bases):
            fields = [m for m in cls.attributes.values() if "instance-attribute" in m.labels]
            _take(cls, [griffe.Parameter(f.name, default=f.value, kind=_EITHER) for f in fields])
            for field in fields:
                cls.del_member(field.name)


def _describe_component(cls, component):
    """Its fields as `jaxrl-tab list` shows them, and only those members that say something new."""
    declared = {field.name for field in dataclasses.fields(component)}
    for name, member in list(cls.members.items()):
        inherited = any(hasattr(base, name) for base in component.__bases__)
        if name in declared or (inherited and not member.docstring):
            cls.del_member(name)
    rows = field_rows(component)
    if cls.docstring and rows:
        text, closing = cls.docstring.value, _CLOSING.search(cls.docstring.value).start()
        cls.docstring.value = f"{text[:closing]}\n\n{_table(rows)}{text[closing:]}"
    # The table has the defaults, so the signature need only give the order.
    parameters = [
        griffe.Parameter(
            p.name,
            default=None if p.default is p.empty else "...",
            kind=_KEYWORD if p.kind is p.KEYWORD_ONLY else _EITHER,
        )
        for p in inspect.signature(component).parameters.values()
    ]
    _take(cls, parameters)


def _take(cls, parameters):
    itself = griffe.Parameter("self", kind=_EITHER)
    init = griffe.Function("__init__", parameters=griffe.Parameters(itself, *parameters))
    cls.set_member("__init__", init)


@functools.cache
def _components(kind=Component):
    """Every subclass that the public namespaces have loaded, by its path."""
    found = {}
    for cls in kind.__subclasses__():
        found |= {f"{cls.__module__}.{cls.__qualname__}": cls} | _components(cls)
    return found


def _table(rows):
    cells = [
        (f"`{field}`", default if default == "required" else f"`{default}`", *about)
        for field, default, *about in rows
    ]
    lines = [map(str.capitalize, FIELD_COLUMNS), ["---"] * len(FIELD_COLUMNS), *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
