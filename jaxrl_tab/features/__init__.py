"""From observations to the features that a linear estimate is built on."""

from jaxrl_tab.features.base import Active, Features
from jaxrl_tab.features.tabular import Tabular
from jaxrl_tab.features.tiles import TileCoding

__all__ = ["Active", "Features", "Tabular", "TileCoding"]

from jaxrl_tab.features import _kit_exports
from jaxrl_tab.features._kit_exports import *  # noqa

__all__ += _kit_exports.__all__
