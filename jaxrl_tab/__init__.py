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
        planning,
        policies,
        schedules,
        weights,
    )
    from jaxrl_tab.analysis import plot, stats
    from jaxrl_tab.core import fields
    from jaxrl_tab.core.errors import ConfigError
    from jaxrl_tab.core.model import Model
    from jaxrl_tab.core.protocols import Agent, Decision, Environment, Transition
    from jaxrl_tab.core.spaces import Box, Discrete
    from jaxrl_tab.core.sweep import log_sweep, random_sweep, sweep
    from jaxrl_tab.loop import Metric, Run, check, run
    from jaxrl_tab.study import Result, Study, load, withdraw

__version__ = VERSION
__all__ = [
    "Agent",
    "Box",
    "ConfigError",
    "Decision",
    "Discrete",
    "Environment",
    "Metric",
    "Model",
    "Result",
    "Run",
    "Study",
    "Transition",
    "agents",
    "check",
    "covariances",
    "envs",
    "features",
    "fields",
    "kernels",
    "load",
    "log_sweep",
    "planning",
    "plot",
    "policies",
    "random_sweep",
    "run",
    "schedules",
    "stats",
    "sweep",
    "weights",
    "withdraw",
]

_HOMES = {
    "": (
        "agents",
        "covariances",
        "envs",
        "features",
        "kernels",
        "planning",
        "policies",
        "schedules",
        "weights",
    ),
    ".analysis": ("plot", "stats"),
    ".core": ("fields",),
    ".core.errors": ("ConfigError",),
    ".core.protocols": ("Agent", "Decision", "Environment", "Transition"),
    ".core.spaces": ("Box", "Discrete"),
    ".core.model": ("Model",),
    ".core.sweep": ("log_sweep", "random_sweep", "sweep"),
    ".loop": ("Metric", "Run", "check", "run"),
    ".study": ("Result", "Study", "load", "withdraw"),
}


def __getattr__(name: str) -> Any:
    import pkgutil

    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = pkgutil.resolve_name(f"{__name__}{home}.{name}")
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
