"""Environments: pure `reset` and `step` functions, most with an exact model."""

from jaxrl_tab.envs.bandit import Bandit, DriftingBandit, TwoDoors
from jaxrl_tab.envs.finite import FiniteEnvironment
from jaxrl_tab.envs.grid import CliffWalking, Grid, WindyGridworld
from jaxrl_tab.envs.gymnasium_tables import from_gymnasium
from jaxrl_tab.envs.mazes import DynaMaze, Maze, WalkingCorridor
from jaxrl_tab.envs.mdp import FiniteMDP
from jaxrl_tab.envs.mountain_car import MountainCar
from jaxrl_tab.envs.random_walk import RandomWalk

__all__ = [
    "Bandit",
    "CliffWalking",
    "DriftingBandit",
    "DynaMaze",
    "FiniteEnvironment",
    "FiniteMDP",
    "Grid",
    "Maze",
    "MountainCar",
    "RandomWalk",
    "TwoDoors",
    "WalkingCorridor",
    "WindyGridworld",
    "from_gymnasium",
]

from jaxrl_tab.envs import _gp_exports
from jaxrl_tab.envs._gp_exports import *  # noqa

__all__ += _gp_exports.__all__

from jaxrl_tab.envs import _kit_exports  # noqa
from jaxrl_tab.envs._kit_exports import *  # noqa

__all__ += _kit_exports.__all__
