"""Statistics of a study: scores for runs, intervals over seeds, and rankings of settings."""

from jaxrl_tab.analysis.latex import to_latex
from jaxrl_tab.analysis.stats.intervals import compare, confidence_interval, tolerance_interval
from jaxrl_tab.analysis.stats.ranking import Best, EdgeWarning, best, rank
from jaxrl_tab.analysis.stats.scores import (
    Score,
    area_under_curve,
    curves,
    default_score,
    final_performance,
    step_weighted_return,
)

__all__ = [
    "Best",
    "EdgeWarning",
    "Score",
    "area_under_curve",
    "best",
    "compare",
    "confidence_interval",
    "curves",
    "default_score",
    "final_performance",
    "rank",
    "step_weighted_return",
    "to_latex",
    "tolerance_interval",
]
