"""Tabular and linear reinforcement learning in JAX, batched over seeds and settings."""

from typing import TYPE_CHECKING, Any

from jaxrl_tab.core.version import VERSION

# Names load on first use, so that importing the package or asking for help costs nothing.
if TYPE_CHECKING:
    from jaxrl_tab import (
        agents,
        covariances,
        envs,
        features,
        kernels,
        offline,
        planning,
        policies,
        schedules,
        weights,
    )
    from jaxrl_tab.analysis import plots as plot
    from jaxrl_tab.analysis import stats
    from jaxrl_tab.analysis.search import Search, successive_halving
    from jaxrl_tab.checking.trial_runs import check
    from jaxrl_tab.core import fields
    from jaxrl_tab.core.errors import ConfigError
    from jaxrl_tab.core.model import Model
    from jaxrl_tab.core.per_seed import PerSeed
    from jaxrl_tab.core.protocols import Agent, Decision, Environment, Transition
    from jaxrl_tab.core.spaces import Box, Discrete
    from jaxrl_tab.core.sweep import log_sweep, random_sweep, sweep
    from jaxrl_tab.engines.single import run
    from jaxrl_tab.loop.carry import Run
    from jaxrl_tab.metrics.evaluation import EvaluationReturn
    from jaxrl_tab.metrics.metric import Metric
    from jaxrl_tab.metrics.sampled import SampledValueError
    from jaxrl_tab.offline.collecting import collect
    from jaxrl_tab.offline.from_agent import learned_policy
    from jaxrl_tab.study import Result, Study, load, withdraw
    from jaxrl_tab.study_files import load_study

__version__ = VERSION
__all__ = [
    "Agent",
    "Box",
    "ConfigError",
    "Decision",
    "Discrete",
    "Environment",
    "EvaluationReturn",
    "Metric",
    "Model",
    "PerSeed",
    "Result",
    "Run",
    "SampledValueError",
    "Search",
    "Study",
    "Transition",
    "agents",
    "check",
    "collect",
    "covariances",
    "envs",
    "features",
    "fields",
    "kernels",
    "learned_policy",
    "load",
    "load_study",
    "log_sweep",
    "offline",
    "planning",
    "plot",
    "policies",
    "random_sweep",
    "run",
    "schedules",
    "stats",
    "successive_halving",
    "sweep",
    "weights",
    "withdraw",
]

_SOURCES = {
    **{name: name for name in ("agents", "covariances", "envs", "features", "kernels")},
    **{name: name for name in ("offline", "planning", "policies", "schedules", "weights")},
    "fields": "core.fields",
    "plot": "analysis.plots",
    "stats": "analysis.stats",
    "Agent": "core.protocols:Agent",
    "Box": "core.spaces:Box",
    "ConfigError": "core.errors:ConfigError",
    "Decision": "core.protocols:Decision",
    "Discrete": "core.spaces:Discrete",
    "Environment": "core.protocols:Environment",
    "EvaluationReturn": "metrics.evaluation:EvaluationReturn",
    "Metric": "metrics.metric:Metric",
    "Model": "core.model:Model",
    "PerSeed": "core.per_seed:PerSeed",
    "Result": "study:Result",
    "Run": "loop.carry:Run",
    "Search": "analysis.search:Search",
    "SampledValueError": "metrics.sampled:SampledValueError",
    "Study": "study:Study",
    "Transition": "core.protocols:Transition",
    "check": "checking.trial_runs:check",
    "collect": "offline.collecting:collect",
    "learned_policy": "offline.from_agent:learned_policy",
    "load": "study:load",
    "load_study": "study_files:load_study",
    "log_sweep": "core.sweep:log_sweep",
    "random_sweep": "core.sweep:random_sweep",
    "run": "engines.single:run",
    "successive_halving": "analysis.search:successive_halving",
    "sweep": "core.sweep:sweep",
    "withdraw": "study:withdraw",
}


def __getattr__(name: str) -> Any:
    import pkgutil

    if name not in _SOURCES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = pkgutil.resolve_name(f"{__name__}.{_SOURCES[name]}")
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
