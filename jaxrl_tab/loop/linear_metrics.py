"""Exact metrics for linear prediction."""

from jaxrl_tab.loop.metric import Metric

METRICS: tuple[Metric, ...] = ()
