"""The bins that curves run along, and what each one holds."""

import numpy as np
import xarray as xr


def time_of(data: xr.Dataset | xr.DataArray) -> str:
    """The dimension that curves run along."""
    return "step" if "step" in data.dims else "episode"


def widths(data: xr.Dataset | xr.DataArray) -> xr.DataArray:
    """Each bin's steps or episodes. In a slice of the time axis, the first is like the second."""
    edges = data[time_of(data)]
    sizes = np.diff(edges.values, prepend=0)
    if len(sizes) > 1 and sizes[0] > sizes[1] + 1:
        sizes[0] = sizes[1]
    return xr.DataArray(sizes, {edges.name: edges.values}, edges.dims)


def episodes_in(data: xr.Dataset) -> xr.DataArray:
    """How many episodes ended in each bin."""
    return data.episodes if time_of(data) == "step" else widths(data)


def over_steps(data: xr.Dataset, variable: str) -> xr.DataArray:
    """Each bin's mean over steps of the `episode_length` or `episode_return` of the step's episode.

    Episodes that ended in one bin share their mean. An unfinished one counts as it does in the
    recorded step-weighted return.
    """
    frame = data[variable].transpose(..., "step")
    means, lengths, rewards, counts = (
        data[name].transpose(*frame.dims).values.astype(float)
        for name in (variable, "episode_length", "reward", "episodes")
    )
    steps, ended = widths(data).values, counts > 0
    unfinished = np.cumsum(steps - np.where(ended, counts * lengths, 0), -1)
    gained = steps * (rewards if variable == "episode_return" else 1)
    so_far = np.sum(gained - np.where(ended, counts * means, 0), -1, keepdims=True)

    bins = np.arange(len(steps))
    last = np.max(ended * bins, -1, keepdims=True)
    previous = np.take_along_axis(np.where(ended, means, 0), last, -1)
    outcomes = np.concatenate([means, np.where(abs(so_far) > abs(previous), so_far, previous)], -1)
    # For each bin, the next one that has an ending, or else the unfinished episode's place.
    endings = np.where(np.roll(ended, -1, -1) & (bins < bins[-1]), bins + 1, len(bins))
    upcoming = np.take_along_axis(outcomes, np.minimum.accumulate(endings[..., ::-1], -1), -1)
    upcoming, share = upcoming[..., ::-1], np.clip(unfinished / steps, 0, 1)
    found = np.where(ended, (1 - share) * means + share * upcoming, upcoming)
    return frame.copy(data=np.where(np.isnan(counts), np.nan, found))


def merged(curves: xr.DataArray, most: int) -> xr.DataArray:
    """`curves` with neighbouring bins averaged, so that there are at most this many."""
    time, steps = time_of(curves), widths(curves).values
    if len(steps) <= most:
        return curves
    curves, starts = curves.transpose(..., time), np.arange(0, len(steps), -(-len(steps) // most))
    totals = np.add.reduceat(curves.values * steps, starts, -1)
    ends = np.append(starts[1:], len(steps)) - 1
    return curves.isel({time: ends}).copy(data=totals / np.add.reduceat(steps, starts))
