"""Maps and their symbols, as people type them."""

import pytest

import jaxrl_tab as rl
from jaxrl_tab.envs import Grid


@pytest.mark.parametrize(
    "text",
    [
        "S  \n  G",
        "S\n  G",
        "  S\nG",
        "S  \nG  ",
        "\n    S  \n      G\n    ",
        "S. \n .G",
        "   \nS#G",
        "S\xa0\n\xa0G",
        ["S  ", "  G"],
        "S G",
        "# S\n# G",
    ],
)
def test_spaces_that_may_be_cells_are_refused(text):
    with pytest.raises(rl.ConfigError, match=r"Grid\.map: .*write '\.' for the floor"):
        Grid(text)


@pytest.mark.parametrize(
    ("text", "tidy"),
    [
        ("\n    SF\n    FG\n    ", "SF\nFG"),
        ("\r\n  SF\r\n  FG\r\n  ", "SF\nFG"),
        ("SF  \nFG", "SF\nFG"),
        ("S F\nF G", "SF\nFG"),
        ("S.\n    FG", "S.\nFG"),
        ("S. \nFG ", "S.\nFG"),
    ],
)
def test_other_spaces_are_ignored(text, tidy):
    assert Grid(text, rewards={"F": 0}).map == tidy


@pytest.mark.parametrize("exits", ["GX", ["G", "X"], ("G", "X"), {"X", "G"}])
def test_symbols_may_be_listed(exits):
    grid = Grid("S.GXC", exits=exits, cliffs=["C"])
    assert (grid.exits, grid.cliffs) == ("GX", "C")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exits": "GX."}, "exits: cannot include '.', the floor"),
        ({"exits": "GX", "cliffs": ["."]}, "cliffs: cannot include '.', the floor"),
        ({"exits": "G, X"}, "exits: ' ' is not on the map"),
        ({"exits": ["G", "GX"]}, r"exits: must be symbols.* write sweep"),
        ({"exits": True}, "exits: must be symbols"),
        ({"map": "S.X", "exits": "X", "cliffs": "G"}, "cliffs: 'G' is not on the map"),
    ],
)
def test_wrong_symbols_are_refused(options, message):
    with pytest.raises(rl.ConfigError, match=f"Grid.{message}"):
        Grid(**{"map": "S.GX"} | options)
