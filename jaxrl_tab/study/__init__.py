"""Grids of runs: from sweeps to blocks of runs, and from blocks to labelled data."""

from jaxrl_tab.study.loading import load
from jaxrl_tab.study.result import Result
from jaxrl_tab.study.study import Study
from jaxrl_tab.study.withdrawal import withdraw

__all__ = ["Result", "Study", "load", "withdraw"]
