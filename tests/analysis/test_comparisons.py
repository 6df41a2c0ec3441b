"""Many comparisons at once, against SciPy and by simulation."""

import numpy as np
import pytest
import scipy.stats
import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab import stats
from jaxrl_tab.analysis import summary
from tests.analysis.support import runs


def agents(values, **flags):
    flags = {name: (("agent", "seed"), value) for name, value in flags.items()}
    return xr.DataArray(values, {"agent": list("abcde"[: len(values)]), **flags}, ("agent", "seed"))


def scores(count=4):
    return np.random.default_rng(0).normal(size=(count, 12)) + 0.6 * np.arange(count)[:, None]


@pytest.mark.parametrize(("baseline", "count"), [(None, 6), ("b", 3)])
def test_pairs_agree_with_scipy(baseline, count):
    values = agents(scores())
    table = stats.compare_all(values, baseline)
    sides = (values.sel(agent=table[side].tolist()).values for side in ("first", "second"))
    test = scipy.stats.ttest_rel(*sides, axis=1)
    ordered = sorted(test.pvalue)
    holm = [
        min(1, max((count - at) * other for at, other in enumerate(ordered) if other <= p))
        for p in test.pvalue
    ]
    assert table.p_value.tolist() == pytest.approx(holm)
    expected = np.array(test.confidence_interval(1 - 0.05 / count)).T
    assert table[["low", "high"]].to_numpy() == pytest.approx(expected)
    plain = stats.compare_all(values, baseline, corrected=False)
    assert plain.p_value.tolist() == pytest.approx(test.pvalue)


def test_the_chance_of_any_false_finding_is_as_stated():
    """Four equal agents. Uncorrected, some pair would differ in over half of the trials."""
    stream, trials, level = np.random.default_rng(0), 30, 0.8
    tables = [
        stats.compare_all(agents(stream.normal(size=(4, 8)) + stream.normal(size=8)), level=level)
        for _ in range(trials)
    ]
    most = scipy.stats.binom.ppf(0.95, trials, 1 - level)
    assert 1 <= sum(table.significant.any() for table in tables) <= most
    assert 1 <= sum((table.low * table.high > 0).any() for table in tables) <= most


def test_runs_are_paired_by_label_and_tasks_averaged_by_seed():
    values = xr.DataArray(scores().reshape(2, 2, 12), {"seed": range(12)}, ("x", "task", "seed"))
    table = stats.compare_all({"one": values[0], "two": values[1, :, ::-1]})
    expected = scipy.stats.ttest_rel(*values.mean("task").values).pvalue
    assert table.p_value.item() == pytest.approx(expected)


def test_diverged_runs_spoil_their_pairs_and_missing_ones_are_left_out():
    values, flags = scores(), np.zeros((2, 4, 12), bool)
    flags[0, 2, 0] = flags[1, 0, 0] = True
    values[flags.any(0)], values[3] = np.nan, values[1]
    table = stats.compare_all(agents(values, diverged=flags[0], finished=~flags[1]), "b")
    assert (table.runs.tolist(), table.diverged.tolist()) == ([11, 12, 12], [0, 1, 0])
    p_value = 3 * scipy.stats.ttest_rel(values[0, 1:], values[1, 1:]).pvalue
    assert table.p_value.tolist() == pytest.approx([min(p_value, 1), np.nan, 1], nan_ok=True)


def test_findings_are_corrected_too():
    result = rl.Result({name: runs(row) for name, row in zip("abc", scores(3), strict=True)})
    table = stats.compare_all({name: stats.best(data) for name, data in result.items()})
    row, line = table.iloc[1], summary.findings(result, None, None)[-1]
    assert line.endswith(f"({-row.high:.4g} to {-row.low:.4g}, corrected for 3 pairs).")


def test_what_cannot_be_paired_is_refused():
    values = agents(scores()).assign_coords(seed=range(12))
    for arguments, message in [
        ((values, "z"), "unknown baseline 'z'"),
        ((values[:1],), "at least two sides"),
        ((values.expand_dims(alpha=[1, 2]),), "a: has several settings; select one alpha"),
        (({"a": values[0], "b": values[1, 1:]},), "same seeds"),
        (({"a": values[0], "b": [1, 2]},), "b: must be a Best, or a DataArray"),
    ]:
        with pytest.raises(rl.ConfigError, match=message):
            stats.compare_all(*arguments)
