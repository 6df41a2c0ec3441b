"""Environments: the tasks that agents learn.

An environment is a pair of pure functions, `reset` and `step`, that take a random key and return
the new state. It never resets itself or counts time. The loop does both, and cuts an episode off
after `max_episode_steps`. A cut-off is not a termination, so agents bootstrap through it.

Actions are whole numbers from 0, or vectors where the `action_space` is a `Box`.
Most of these tasks also have an exact `model`, which
`rl.planning` solves and exact metrics compare a run with. For a task of your own, use `Grid` or
`FiniteMDP`, or subclass `FiniteEnvironment` or `rl.Environment`.
"""

from jaxrl_tab.envs.access_control import AccessControl
from jaxrl_tab.envs.bandit import Bandit, BernoulliBandit, DriftingBandit, TwoDoors
from jaxrl_tab.envs.blackjack import Blackjack
from jaxrl_tab.envs.car_rental import CarRental
from jaxrl_tab.envs.cat_and_mouse import CatAndMouse
from jaxrl_tab.envs.cells import from_cells
from jaxrl_tab.envs.chain_walk import ChainWalk
from jaxrl_tab.envs.contextual import DataBandit, LinearBandit
from jaxrl_tab.envs.continuous_maze import ContinuousMaze
from jaxrl_tab.envs.counterexamples import Baird, Boyan, Collision, MaximizationBias
from jaxrl_tab.envs.deep_sea import DeepSea
from jaxrl_tab.envs.finite import FiniteEnvironment
from jaxrl_tab.envs.four_rooms import FourRooms
from jaxrl_tab.envs.gambler import Gambler
from jaxrl_tab.envs.grid import CliffWalking, Grid, WindyGridworld
from jaxrl_tab.envs.gymnasium_export import to_gymnasium
from jaxrl_tab.envs.gymnasium_tables import from_gymnasium
from jaxrl_tab.envs.gymnax_tasks import from_gymnax
from jaxrl_tab.envs.lqr import LQR, LQRSolution
from jaxrl_tab.envs.mazes import BlockingMaze, DynaMaze, Maze, ShortcutMaze, WalkingCorridor
from jaxrl_tab.envs.mdp import FiniteMDP
from jaxrl_tab.envs.mdptoolbox import from_mdptoolbox
from jaxrl_tab.envs.mountain_car import MountainCar
from jaxrl_tab.envs.octopus import OctopusArm
from jaxrl_tab.envs.puddle_world import PuddleWorld
from jaxrl_tab.envs.random_mdp import RandomMDP
from jaxrl_tab.envs.random_walk import RandomWalk
from jaxrl_tab.envs.river_swim import RiverSwim
from jaxrl_tab.envs.short_corridor import ShortCorridor
from jaxrl_tab.envs.six_rooms import SixRooms
from jaxrl_tab.envs.switching import Switching
from jaxrl_tab.envs.tables import from_table, table_labels
from jaxrl_tab.envs.tracking import Tracking
from jaxrl_tab.envs.two_loops import TwoLoops
from jaxrl_tab.envs.world4x3 import World4x3

__all__ = [
    "LQR",
    "AccessControl",
    "Baird",
    "Bandit",
    "BernoulliBandit",
    "Blackjack",
    "BlockingMaze",
    "Boyan",
    "CarRental",
    "CatAndMouse",
    "ChainWalk",
    "CliffWalking",
    "Collision",
    "ContinuousMaze",
    "DataBandit",
    "DeepSea",
    "DriftingBandit",
    "DynaMaze",
    "FiniteEnvironment",
    "FiniteMDP",
    "FourRooms",
    "Gambler",
    "Grid",
    "LQRSolution",
    "LinearBandit",
    "MaximizationBias",
    "Maze",
    "MountainCar",
    "OctopusArm",
    "PuddleWorld",
    "RandomMDP",
    "RandomWalk",
    "RiverSwim",
    "ShortCorridor",
    "ShortcutMaze",
    "SixRooms",
    "Switching",
    "Tracking",
    "TwoDoors",
    "TwoLoops",
    "WalkingCorridor",
    "WindyGridworld",
    "World4x3",
    "from_cells",
    "from_gymnasium",
    "from_gymnax",
    "from_mdptoolbox",
    "from_table",
    "table_labels",
    "to_gymnasium",
]
