import ast
import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from jaxrl_tab import reproductions
from jaxrl_tab.cli import app, reproducing
from jaxrl_tab.reproductions import REPRODUCTIONS
from jaxrl_tab.reproductions.checks import within
from jaxrl_tab.reproductions.drawing import panels
from jaxrl_tab.study_files.ready_made import ready_made

pytestmark = pytest.mark.quick_compile

GALLERY = Path(__file__).parents[2] / "docs" / "gallery.md"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def call(*arguments, status=0):
    outcome = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome.output


def test_two_reproductions_pass_and_are_drawn():
    printed = call("reproduce", "Figure 2.3", "six-rooms", "figure-2-3")
    assert re.search(r"Q\(1, 5\) +100.00 +100 +99.50 to 100.50 +published +pass", printed)
    assert printed.endswith(f"8 of 8 checks passed. The figures are in {Path('out/figures')}.\n")
    for name in ("figure-2-3", "six-rooms"):
        with Image.open(f"out/figures/{name}.png") as figure:
            assert len(figure.getcolors(2**24)) > 50


def test_a_wrong_learner_fails_and_sets_the_exit_status(monkeypatch):
    text = ready_made()["six-rooms"].read_text(encoding="utf-8")
    Path("wrong.toml").write_text(text.replace("alpha = 1", "alpha = 0.5"), encoding="utf-8")
    monkeypatch.setattr(reproducing, "ready_made", lambda: {"six-rooms": Path("wrong.toml")})
    printed = call("reproduce", "six-rooms", "--out", ".", status=1)
    assert re.search(r"Q\(1, 5\) +50.00 +100 .* FAIL", printed)
    assert printed.endswith("Failed: six-rooms\n")
    assert Path("six-rooms.png").exists()


def test_a_nan_is_printed_and_fails(monkeypatch):
    def lost():
        """A lost run."""
        return panels()[0], [within("mean", np.nan, 1, np.nan, "published")]

    monkeypatch.setitem(REPRODUCTIONS, "lost", lost)
    assert re.search(r"mean +nan +1 .* FAIL", call("reproduce", "lost", status=1))


def test_an_unknown_name_is_refused_before_any_work():
    printed = call("reproduce", "six-rooms", "figure-3-1", status=1)
    assert printed.startswith("Error: unknown reproduction 'figure-3-1'")
    assert printed.endswith(f"Choose from: {', '.join(REPRODUCTIONS)}\n")
    assert not list(Path().iterdir())


def test_each_is_listed_and_in_the_gallery_and_has_its_study():
    listed, gallery = call("list", "reproductions"), GALLERY.read_text(encoding="utf-8")
    assert re.findall(r"^  (\S+)$", listed, re.MULTILINE) == list(REPRODUCTIONS)
    assert re.findall(r"\(images/gallery/(.*)\.png\)", gallery) == list(REPRODUCTIONS)
    for name, draw in REPRODUCTIONS.items():
        assert len(inspect.signature(draw).parameters) == (name in ready_made())


def test_they_use_only_the_public_interface():
    for path in Path(reproductions.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("jaxrl_tab"):
                assert node.module.startswith("jaxrl_tab.reproductions"), path
