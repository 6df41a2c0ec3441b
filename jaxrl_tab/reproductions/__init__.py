"""Well-known figures, redrawn through the public interface and checked against references.

Each is a function that returns its figure and its checks. It takes the result of the ready-made
study of the same name, if there is one. The first line of its docstring is its heading.
"""

from collections.abc import Callable

from jaxrl_tab.reproductions import (
    baird,
    bandits,
    blackjack,
    chain_walk,
    collision,
    dynamic_programming,
    exploration,
    gp_maze,
    learned_models,
    mountain_car,
    random_walks,
    short_corridor,
    td_control,
    tracking,
    tutorials,
    world4x3,
)
from jaxrl_tab.reproductions.checks import Reproduced

REPRODUCTIONS: dict[str, Callable[..., Reproduced]] = {
    "figure-2-2": bandits.figure_2_2,
    "figure-2-3": bandits.figure_2_3,
    "figure-2-4": bandits.figure_2_4,
    "figure-2-5": bandits.figure_2_5,
    "figure-2-6": bandits.figure_2_6,
    "figure-4-2": dynamic_programming.figure_4_2,
    "figure-4-3": dynamic_programming.figure_4_3,
    "figure-5-2": blackjack.figure_5_2,
    "figure-5-3": blackjack.figure_5_3,
    "example-6-2": random_walks.example_6_2,
    "example-6-5": td_control.example_6_5,
    "example-6-6": td_control.example_6_6,
    "figure-6-5": td_control.figure_6_5,
    "figure-7-2": random_walks.figure_7_2,
    "dyna-maze": td_control.dyna_maze,
    "figure-8-4": learned_models.figure_8_4,
    "figure-8-5": learned_models.figure_8_5,
    "example-8-4": learned_models.example_8_4,
    "figure-9-1": random_walks.figure_9_1,
    "figure-10-1": mountain_car.figure_10_1,
    "figure-10-2": mountain_car.figure_10_2,
    "figure-10-3": mountain_car.figure_10_3,
    "figure-10-4": mountain_car.figure_10_4,
    "figure-11-2": baird.figure_11_2,
    "figure-12-3": random_walks.figure_12_3,
    "figure-12-10": mountain_car.figure_12_10,
    "figure-12-11": mountain_car.figure_12_11,
    "figure-13-1": short_corridor.figure_13_1,
    "figure-13-2": short_corridor.figure_13_2,
    "4x3-passive": world4x3.passive,
    "4x3-active": world4x3.active,
    "six-rooms": tutorials.six_rooms,
    "cat-and-mouse": tutorials.cat_and_mouse,
    "gp-maze": gp_maze.gp_maze,
    "river-swim": exploration.river_swim,
    "deep-sea": exploration.deep_sea,
    "idbd-tracking": tracking.idbd_tracking,
    "collision-tiers": collision.tiers,
    "lspi-chain": chain_walk.lspi_chain,
}


def heading(name: str) -> str:
    """What a reproduction shows, in a line."""
    return str(REPRODUCTIONS[name].__doc__).partition("\n")[0].removesuffix(".")
