import re

import pytest

from jaxrl_tab.cli.solving import solve

pytestmark = pytest.mark.quick_compile


def test_at_gamma_one_it_prints_an_action_that_ends(capsys):
    solve("Grid", ["map=S..G", "step_reward=0", "rewards={G=1}"], None, 0)
    assert (
        "Optimal actions\n↑→↓← ↑→↓← ↑→↓←    G\n\nAction to take\n→ → → G\n"
        in capsys.readouterr().out
    )

    waiting = ["probability=[[[1], [1]]]", "reward=[[0, 1]]", "terminated=[[0, 1]]", "gamma=1"]
    solve("FiniteMDP", waiting, None, 0)
    assert re.search(r"action to take.*\n(.*\n)? *0 +1 +0, 1 +1\b", capsys.readouterr().out)
