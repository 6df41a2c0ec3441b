"""Plots. Each draws on the `ax` that it is given, or on new axes, and returns them."""

from jaxrl_tab.analysis.plots.animations import animation, arm_animation
from jaxrl_tab.analysis.plots.curve_plots import learning_curves
from jaxrl_tab.analysis.plots.gp_plots import posterior, posterior_band
from jaxrl_tab.analysis.plots.study_plots import overview
from jaxrl_tab.analysis.plots.sweep_plots import heat_map, sensitivity
from jaxrl_tab.analysis.plots.task_plots import (
    aggregates,
    performance_profiles,
    sensitivity_across_tasks,
)
from jaxrl_tab.analysis.plots.world_plots import cost_to_go, values

__all__ = [
    "aggregates",
    "animation",
    "arm_animation",
    "cost_to_go",
    "heat_map",
    "learning_curves",
    "overview",
    "performance_profiles",
    "posterior",
    "posterior_band",
    "sensitivity",
    "sensitivity_across_tasks",
    "values",
]
