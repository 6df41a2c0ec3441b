"""Eleven off-policy prediction methods on the Collision task (Ghiassian and Sutton, 2021)."""

import math

import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import PUBLISHED, Check, Reproduced
from jaxrl_tab.reproductions.drawing import finish, panels

ERROR = "weighted_value_error"
TOP = ["ETD(λ)", "ETD(λ, β)"]
MIDDLE = ["TD", "GTD", "GTD2", "Proximal GTD2", "HTD", "TDRC"]
BOTTOM = ["V-trace", "tree backup", "ABTD"]


def tiers(result: rl.Result) -> Reproduced:
    """The Collision task: three tiers of off-policy prediction methods."""
    area = rl.stats.area_under_curve(result, ERROR)
    figure, axes = panels(1, 2, sharey=True)
    for ax, lam in zip(axes, area.lam.values, strict=True):
        for style, tier in (("-", TOP), ("--", MIDDLE), (":", BOTTOM)):
            for agent in tier:
                mean = area.sel(agent=agent, lam=lam).mean("seed", skipna=False)
                color = "k" if agent == "ABTD" else None  # there are only ten default colours
                ax.plot(mean.alpha, mean, style, marker=".", color=color, label=agent)
        ax.set_xscale("log", base=2)
        finish(ax, title=f"λ or ζ = {lam:g}", xlabel="step size", ylim=(0, 0.6))
    axes[0].set(ylabel="root mean squared error, over 20,000 steps")
    axes[0].get_legend().remove()
    axes[1].legend(loc="upper left", ncols=2, fontsize="small", framealpha=0.9)

    overall, one_step = _tuned(area), _tuned(area.sel(lam=0))
    final = _tuned(rl.stats.final_performance(result, ERROR))
    early = _tuned(rl.stats.curves(result, ERROR).sel(step=slice(2000)).mean("step", skipna=False))
    return figure, [
        _below("error at λ = 0, top tier / the rest", one_step, TOP, MIDDLE + BOTTOM),
        _below("cost of λ = 0, top tier / middle", one_step - overall, TOP, MIDDLE),
        _below("error at the best λ, upper tiers / bottom", overall, TOP + MIDDLE, BOTTOM),
        _below("final error, upper tiers / bottom", final, TOP + MIDDLE, BOTTOM),
        _below("error to step 2,000, top tier / bottom", early, TOP, BOTTOM),
    ]


def _tuned(errors: xr.DataArray) -> xr.DataArray:
    """The `[agent, seed]` errors at each agent's best setting. A setting that diverges is last."""
    swept = [name for name in errors.dims if name not in ("agent", "seed")]
    best = errors.mean("seed", skipna=False).fillna(math.inf).argmin(swept)
    return errors.isel(best).reset_coords(drop=True)


def _below(what: str, errors: xr.DataArray, better: list[str], worse: list[str]) -> Check:
    """The worst of `better` over the best of `worse` is under 1, by four standard errors."""
    means = errors.mean("seed", skipna=False).fillna(math.inf)
    low = errors.sel(agent=means.sel(agent=better).idxmax()).values
    high = errors.sel(agent=means.sel(agent=worse).idxmin()).values
    margin = 4 * (high - low).std(ddof=1) / math.sqrt(len(low))  # a seed's features are shared
    return Check(what, low.mean() / high.mean(), 1, 0, 1 - margin / high.mean(), PUBLISHED)
