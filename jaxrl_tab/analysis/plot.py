"""Plots. Each draws on the `ax` that it is given, or on new axes, and returns them."""

from jaxrl_tab.analysis.study_plots import heat_map, learning_curves, overview, sensitivity

__all__ = ["heat_map", "learning_curves", "overview", "sensitivity"]
