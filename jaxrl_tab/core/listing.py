"""Finding the components that a namespace offers."""

from types import ModuleType
from typing import Any

from jaxrl_tab.core.component import Component


def components(namespace: ModuleType) -> dict[str, Any]:
    """The components in `namespace` that can be used as they are, by name."""
    exported = {name: getattr(namespace, name) for name in namespace.__all__}
    return {
        name: value
        for name, value in exported.items()
        if isinstance(value, type) and issubclass(value, Component) and not value.is_base
    }
