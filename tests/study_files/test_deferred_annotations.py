"""Users' code may annotate with names that exist only for a type checker."""

import jax
import pytest

from jaxrl_tab.study_files import load_study

MODULE = """
from typing import TYPE_CHECKING

import jaxrl_tab as rl

if TYPE_CHECKING:
    from collections.abc import Callable
    from numbers import Real


class Shaped(rl.agents.QLearning):
    shape: Callable[[Real], Real] = abs


def walk(gamma: Real = 1.0) -> rl.envs.CliffWalking:
    return rl.envs.CliffWalking(gamma=gamma)
"""

STUDY = """
steps = 10
env = { name = "deferred_names:walk", gamma = 0.5 }
agent = { name = "deferred_names:Shaped" }
"""


@pytest.mark.quick_compile
def test_a_study_file_takes_code_with_undefined_names_in_annotations(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "deferred_names.py").write_text(MODULE, encoding="utf-8")
    (tmp_path / "study.toml").write_text(STUDY, encoding="utf-8")
    study = load_study(str(tmp_path / "study.toml"))
    assert study.env.gamma == 0.5
    assert abs not in jax.tree.leaves(study.agents["Shaped"])
    study.run(tmp_path / "stored")
