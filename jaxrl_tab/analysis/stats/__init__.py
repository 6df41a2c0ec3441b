"""Statistics of a study: scores, intervals over seeds, rankings, and summaries over tasks."""

from jaxrl_tab.analysis.latex import to_latex
from jaxrl_tab.analysis.stats.aggregates import (
    aggregate,
    performance_profile,
    probability_of_improvement,
)
from jaxrl_tab.analysis.stats.choosing import Best, EdgeWarning
from jaxrl_tab.analysis.stats.comparisons import compare_all
from jaxrl_tab.analysis.stats.intervals import compare, confidence_interval, tolerance_interval
from jaxrl_tab.analysis.stats.ranking import best, rank
from jaxrl_tab.analysis.stats.scores import (
    Score,
    area_under_curve,
    curves,
    default_score,
    final_performance,
    step_weighted_return,
)
from jaxrl_tab.analysis.stats.strata import FewRunsWarning
from jaxrl_tab.analysis.stats.task_scores import best_scores, normalized_scores

__all__ = [
    "Best",
    "EdgeWarning",
    "FewRunsWarning",
    "Score",
    "aggregate",
    "area_under_curve",
    "best",
    "best_scores",
    "compare",
    "compare_all",
    "confidence_interval",
    "curves",
    "default_score",
    "final_performance",
    "normalized_scores",
    "performance_profile",
    "probability_of_improvement",
    "rank",
    "step_weighted_return",
    "to_latex",
    "tolerance_interval",
]
