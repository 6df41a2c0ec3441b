"""Step-size adaptation on the tracking task (Sutton, 1992)."""

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import PUBLISHED, SIMULATED, Reproduced, sampled, simulated
from jaxrl_tab.reproductions.drawing import band, finish, panels

_REFERENCE_RUNS = 20


def idbd_tracking(result: rl.Result) -> Reproduced:
    """IDBD on the tracking task: a learned step size for each input beats the best shared one."""
    errors = {
        name: result[name].squared_error.sel(step=30_000) for name in ("LMS", "IDBD", "Autostep")
    }
    env, agent = result.components("IDBD", meta_step_size=0.001)
    study = rl.Study(env, agent, seeds=16, steps=250_000, metrics=["step_sizes"])
    step_sizes = study.run(progress=False).data.step_sizes
    relevant = step_sizes.isel(feature=slice(5)).mean("feature")
    irrelevant = step_sizes.isel(feature=slice(5, None)).mean("feature")

    figure, (left, middle, right) = panels(1, 3)
    band(left, errors["LMS"], "LMS", marker="o")
    for name, color in (("IDBD", "C1"), ("Autostep", "C2")):
        band(middle, errors[name], name, marker="o", color=color)
    band(right, relevant, "relevant inputs", color="C1")
    band(right, irrelevant, "irrelevant inputs", color="C1", linestyle="--")
    finish(left, xlabel="step size α", ylabel="squared error, steps 20,001 to 30,000", ylim=(0, 6))
    finish(middle, xlabel="meta step size θ", xscale="log", ylim=(0, 6))
    finish(right, xlabel="step", ylabel="IDBD's step sizes at θ = 0.001", ylim=(0, 0.16))
    right.set_xticks([0, 100_000, 200_000])

    lms = errors["LMS"].sel(alpha=0.03)
    idbd, autostep = (errors[name].sel(meta_step_size=0.01) for name in ("IDBD", "Autostep"))
    relevant, irrelevant = relevant.isel(step=-1), irrelevant.isel(step=-1)
    return figure, [
        simulated("error of LMS, α = 0.03", lms, "3.35", _REFERENCE_RUNS),
        simulated("error of IDBD, θ = 0.01", idbd, "1.54", _REFERENCE_RUNS),
        simulated("error of Autostep, θ = 0.01", autostep, "2.25", _REFERENCE_RUNS),
        sampled("error of IDBD, θ = 0.01", idbd, 1.5, 0.05, PUBLISHED),
        sampled("last relevant step size", relevant, 0.13, 0.005, PUBLISHED),
        sampled("last irrelevant step size", irrelevant, 0.0075, 0.00005, SIMULATED),
    ]
