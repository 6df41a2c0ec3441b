"""Names and labels that other tools would misread."""

import string

import numpy as np
import pandas as pd
import xarray as xr
from pandas._libs.parsers import STR_NA_VALUES

import jaxrl_tab as rl


def result_over(labels, agents=("a",), **more):
    shape = (*map(len, labels.values()), 1)
    data = xr.Dataset({"episode_return": ((*labels, "seed"), np.ones(shape))}, labels | more)
    return rl.Result(dict.fromkeys(agents, data.assign_coords(seed=[0])))


def test_no_label_reads_as_missing(tmp_path):
    labels = ["adam", *sorted(STR_NA_VALUES)]
    result_over({"optimizer": labels}, agents=["None", "NA"]).to_csv(tmp_path / "data.csv")
    table = pd.read_csv(tmp_path / "data.csv")
    assert table.groupby(["agent", "optimizer"]).ngroups == 2 * len(labels)
    assert {"adam", "none"} <= set(table.optimizer)


def test_any_symbol_is_stored(tmp_path):
    labels = {"rewards./": [1, 2], ".": [3], "rewards..": [4]}
    others = {f"cost.{symbol}": (".", [5]) for symbol in string.punctuation + "λ🙂"}
    result_over(labels, **others).to_netcdf(tmp_path / "data.nc")
    stored = xr.load_dataset(tmp_path / "data.nc")
    assert stored.episode_return.dims == ("rewards.%2F", "%2E", "rewards..", "seed")
    assert stored["rewards.%2F"].values.tolist() == [1, 2]
    assert set(others) - set(stored.coords) == {"cost./"}
