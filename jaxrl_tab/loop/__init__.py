"""The interaction loop and what it measures."""

from jaxrl_tab.loop.checker import check
from jaxrl_tab.loop.interaction import Run
from jaxrl_tab.loop.metric import Metric
from jaxrl_tab.loop.single import run

__all__ = ["Metric", "Run", "check", "run"]
