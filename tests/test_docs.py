"""Every example in the manual works. A page's Python blocks run in order, in one namespace."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from jaxrl_tab.study_files import load_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
LONG_RUNS = {"README", "tutorial", "own-loop"}  # on other pages, compiling is what takes the time


def blocks(page, language):
    pattern = rf"(?<!<!-- not run -->\n)^```{language}\n(.*?)^```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def examples(language):
    """Each page's blocks. A page that uses gymnax also runs without those, on the latest JAX."""
    cases = []
    for page in PAGES:
        every, is_short = blocks(page, language), page.stem not in LONG_RUNS
        quick = pytest.mark.quick_compile(is_short, fused=is_short)
        plain = [text for text in every if "from_gymnax" not in text]
        if plain:
            cases.append(pytest.param(plain, id=page.stem, marks=quick))
        if plain != every:
            marks = [quick, pytest.mark.gymnax]
            cases.append(pytest.param(every, id=f"{page.stem}-gymnax", marks=marks))
    return pytest.mark.parametrize("texts", cases)


@pytest.mark.filterwarnings("ignore::jaxrl_tab.analysis.stats.ranking.EdgeWarning")
@examples("python")
def test_python_examples_run(texts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "page.py"  # a stored study reads the source of users' components
    script.write_text("\n".join(texts), encoding="utf-8")
    assert runpy.run_path(str(script), run_name="example")
    plt.close("all")


@examples("toml")
def test_study_files_load(texts, tmp_path):
    for text in texts:
        (tmp_path / "study.toml").write_text(text, encoding="utf-8")
        assert load_study(str(tmp_path / "study.toml")).runs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
