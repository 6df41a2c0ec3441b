import numpy as np
import pytest
import xarray as xr

from jaxrl_tab.reproductions import checks

# A mean of 10, and a standard error of 1.
RUNS = xr.DataArray([7.0, 13.0] * 5, dims="seed")


def allowed(check):
    return pytest.approx((check.low, check.high))


def test_an_exact_value_is_held_to_the_printed_digits():
    assert checks.exact("", 0.8116, "0.812").passed
    assert not checks.exact("", 0.8114, "0.812").passed
    assert not checks.exact("", 0.401, "0.400").passed


def test_tolerances_by_hand():
    assert allowed(checks.sampled("", RUNS, 20)) == (16, 24)
    assert allowed(checks.read_off("", RUNS, 20, axis=100)) == (13, 27)
    reach = 4 * np.sqrt(1 + 10 / 8) + 0.05
    assert allowed(checks.simulated("", RUNS, "20.0", runs=8)) == (20 - reach, 20 + reach)


def test_the_bootstrap_finds_the_known_error_of_a_median():
    runs = xr.DataArray(np.random.default_rng(0).normal(size=2000), dims="seed")
    check = checks.simulated("", runs, "0.0000", 2000, np.median)
    assert check.high == pytest.approx(4 * np.sqrt(2 * np.pi / 2 / 2000), rel=0.25)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(("last", "passes"), [(13, True), (np.nan, False), (np.inf, False)])
def test_one_lost_run_fails_any_check(last, passes):
    runs = RUNS.copy()
    runs[-1] = last
    for check in (
        checks.exact("", runs.values.mean(), "10"),
        checks.same("", runs, RUNS),
        checks.sampled("", runs, 10),
        checks.read_off("", runs, 10, axis=1),
        checks.simulated("", runs, "10", runs=100),
        checks.simulated("", runs, "10", runs=100, widest=5),
        checks.simulated("", runs, "10", runs=100, statistic=lambda sample: sample.mean()),
    ):
        assert check.passed is passes


def test_a_wild_run_cannot_excuse_itself():
    runs = RUNS.copy()
    runs[-1] = 5000
    assert not checks.simulated("", runs, "10", runs=100, widest=18).passed


def test_values_must_lie_along_the_seeds_alone():
    with pytest.raises(ValueError, match="alpha"):
        checks.sampled("", RUNS.expand_dims("alpha"), 10)
