"""Fields that hold a list, any of whose entries can be swept."""

from dataclasses import dataclass
from typing import Any

import jax

from jaxrl_tab.core.fields import Spec


class Parts(tuple[Any, ...]):
    """A list that sweeps, descriptions and labels look into, as they do not into a plain tuple."""

    __slots__ = ()


@dataclass(frozen=True, kw_only=True)
class PartsSpec(Spec):
    """A field that holds `Parts`, each of which is an `item`."""

    item: Spec


jax.tree_util.register_pytree_node(
    Parts, lambda parts: (tuple(parts), None), lambda _, items: Parts(items)
)
