import numpy as np
import pandas as pd
import pytest

import jaxrl_tab as rl
from jaxrl_tab.analysis.latex import to_latex
from jaxrl_tab.analysis.latex_text import escaped
from tests.analysis.support import runs


def rows(text):
    return [line.removesuffix(r" \\").split(" & ") for line in text.splitlines() if " & " in line]


@pytest.fixture
def data():
    scores = [[1, 2, 3], [4, 5, 6], [np.nan] * 3]
    return runs(scores, [[0, 0, 0], [0, 1, 0], [0, 0, 0]], alpha=[0.015625, 0.5, 1])


def test_a_ranking_is_a_float_with_each_interval_in_one_cell(data, tmp_path):
    table = rl.stats.rank(rl.Result({"TD(λ)": data, "b_1": runs([-700, -800, -900])}), "reward")
    path, labels = tmp_path / "new" / "table.tex", {"alpha": r"Step_size $\alpha_0$"}
    text = to_latex(table, path, caption="95% of $5", label="tab:a_b", labels=labels)
    assert text == path.read_text()
    assert text.splitlines() == [
        r"\begin{table}",
        r"\centering",
        r"\caption{95\% of \$5}",
        r"\label{tab:a_b}",
        r"\begin{tabular}{rlrrrr}",
        r"\toprule",
        r"rank & agent & Step\_size $\alpha_0$ & score & runs & diverged \\",
        r"\midrule",
        r"$1$ & TD(\ensuremath{\lambda}) & $0.015625$ & $2.0$ $[-0.5, 4.5]$ & $3$ & $0$ \\",
        r"$2$ & b\_1 & -- & $-800$ $[-1048, -552]$ & $3$ & $0$ \\",
        r"$3$ & TD(\ensuremath{\lambda}) & $1$ & missing & $3$ & $0$ \\",
        r"$3$ & TD(\ensuremath{\lambda}) & $0.5$ & diverged & $3$ & $1$ \\",
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]


def test_an_interval_has_a_row_or_a_column_for_each_setting(data):
    found = rl.stats.confidence_interval(rl.stats.area_under_curve(data, "reward", diverged=5))
    assert rows(to_latex(found, digits=0))[:2] == [
        ["alpha", "estimate", "runs", "diverged"],
        ["$0.015625$", "$2$ $[0, 4]$", "$3$", "$0$"],
    ]
    assert rows(to_latex(found.isel(alpha=0)))[1] == ["$2.0$ $[-0.5, 4.5]$", "$3$"]
    assert rows(to_latex(found, columns="alpha")) == [
        ["$0.015625$", "$0.5$", "$1$"],
        ["$2.0$ $[-0.5, 4.5]$", "$5.0$ $[2.5, 7.5]$ (1 diverged)", "missing"],
    ]


@pytest.mark.parametrize(
    ("numbers", "cell"),
    [
        ((0.123456, 0.1221, 0.1248), "$0.1235$ $[0.1221, 0.1248]$"),
        ((-13, -13, -13), "$-13$ $[-13, -13]$"),
        ((1 / 3, np.nan, np.nan), "$0.3333$"),
        ((1, -np.inf, np.inf), r"$1$ $[-\infty, \infty]$"),
        ((2e-9, 0, 4e-9), r"$2 \times 10^{-9}$ $[0, 4 \times 10^{-9}]$"),
        ((1, 1 - 1e-12, 1 + 1e-12), "$1.00000$ $[1.00000, 1.00000]$"),
    ],
)
def test_digits_follow_the_interval(numbers, cell):
    assert rf"{cell} \\" in to_latex(pd.DataFrame([numbers], columns=["score", "low", "high"]))


def test_any_frame_keeps_its_index_and_grouped_headings():
    columns = pd.MultiIndex.from_product([["a#"], ["x", "*y"]])
    table = pd.DataFrame([[2 / 3, True], [None, "~"]], pd.Index(["[1]", "2"], name="%"), columns)
    text = to_latex(table, digits=2)
    assert r"\cmidrule(lr){2-3}" in text
    assert rows(text) == [
        [r"\multicolumn{1}{c}{}", r"\multicolumn{2}{c}{a\#}"],
        [r"\%", "x", "{*}y"],
        ["{[}1]", "$0.67$", "True"],
        ["2", "--", r"\textasciitilde{}"],
    ]


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("&%$#_{}", r"\&\%\$\#\_\{\}"),
        (r"\a^<>|", r"\textbackslash{}a\textasciicircum{}\textless{}\textgreater{}\textbar{}"),
        ("\n[a]\n\n*", "{[}a]  *"),
        ("a--b\x1b", r"a-{}-b\textbackslash{}x1b"),
        ("εΔΑ", r"\ensuremath{\varepsilon}\ensuremath{\Delta}A"),
        ("éQ̂₁α̂²", r"\'{e}\^{Q}\textsubscript{1}\ensuremath{\hat{\alpha}}\textsuperscript{2}"),
        ("", ""),
    ],
)
def test_text_stays_text(text, written):
    assert escaped(text) == written


def test_characters_with_no_font_are_kept_with_a_warning():
    with pytest.warns(UserWarning, match="may not print '学ǘ'"):
        assert "学ǘ" in to_latex(pd.Series(["学ǘ"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": [1]}, "table: must be a pandas table"),
        ({"table": pd.DataFrame()}, "table: has no columns"),
        ({"digits": -1}, "digits: must be"),
        ({"label": "a}b"}, "label: must be a key"),
        ({"caption": 1}, "caption: must be text"),
        ({"labels": ["a"]}, "labels: must be a dict"),
        ({"columns": "a"}, "columns: is for a dataset"),
        ({"table": runs([1, 2]), "columns": "a"}, "columns: unknown dimension 'a'"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(rl.ConfigError, match=message):
        to_latex(**{"table": pd.DataFrame({"a": [1]})} | options)
