"""The five workloads through `Study` on one GPU, beside three baselines on the same GPU."""

import importlib
import os

from scripts.benchmarks.harness import isolated, print_header, print_row, timed
from scripts.benchmarks.headline import SHORT_STEPS, learned
from scripts.benchmarks.workloads import WORKLOADS

RUNS = (2000, 65536)
# The baselines record no curve, so a study with one bin does the same work as they do.
STUDIES = {"fused": {"bins": 1}, "curves": {}, "xla": {"bins": 1, "engine": "xla"}}
OURS = {"fused": "Study, 1 bin", "curves": "Study, 100 bins"}
BASELINES = {"cuda_loops": "CUDA", "gymnax_rlax": "gymnax + rlax", "xla": "XLA engine"}
THROUGH_XLA = ("gymnax_rlax", "xla")
CORES = 4  # for the work on the host


class Unavailable(Exception):
    """A contender cannot run here. The message goes in its cell."""


def first_gpu():
    """The name of the first GPU, or else why there is none."""
    from jaxrl_tab.compiler.driver import local_gpus
    from jaxrl_tab.core.errors import ConfigError

    try:
        return local_gpus()[0].name
    except ConfigError as error:
        raise Unavailable(str(error)) from None


def study_job(name, work, **options):
    import jaxrl_tab as rl
    from scripts.benchmarks.ours import parts

    env, agent = parts(name, work)

    def job():
        study = rl.Study(env, agent, seeds=work.runs, steps=work.steps, **options)
        data = study.run(progress=False, device="gpu").data
        return data.reward.values[:, 0] * work.steps, data.episodes.values[:, 0]

    return job


def make_job(contender, name, work):
    if contender in THROUGH_XLA and importlib.import_module("jax").default_backend() != "gpu":
        raise Unavailable("needs JAX's CUDA build")
    if contender in STUDIES:
        return study_job(name, work, **STUDIES[contender])
    try:
        module = importlib.import_module(f"scripts.benchmarks.{contender}")
    except ModuleNotFoundError as error:
        raise Unavailable(f"needs {error.name}") from None
    return module.make_job(name, work)


def measure(contender, name):
    """Million steps a second for each number of runs, seconds to compile, and what was learned."""
    # The baselines use one GPU, and `Study` would use them all.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    if contender in OURS:  # JAX's CUDA build takes seconds to start
        os.environ["JAX_PLATFORMS"] = "cpu"
    work = WORKLOADS[name]
    is_shortened = contender in THROUGH_XLA and name != "bandit"
    steps = SHORT_STEPS if is_shortened else work.steps
    timings = [
        timed(make_job(contender, name, work._replace(runs=runs, steps=steps)), repeats=3)
        for runs in RUNS
    ]
    reward, episodes = (
        make_job(contender, name, work._replace(runs=RUNS[0]))()
        if is_shortened
        else timings[0].outcome
    )
    rates = [
        runs * steps / timing.seconds / 1e6 for runs, timing in zip(RUNS, timings, strict=True)
    ]
    return rates, timings[0].compile_seconds, learned(name, reward, episodes)


def main():
    try:
        gpu = isolated("gpu:first_gpu")
    except Unavailable as reason:
        print(reason)
        return
    contenders, found = OURS | BASELINES, {}
    for contender, label in contenders.items():
        try:
            found[contender] = {
                name: isolated("gpu:measure", contender, name, cores=CORES) for name in WORKLOADS
            }
        except Unavailable as reason:
            print(f"{label} {reason}.\n")
    baselines = [contender for contender in found if contender in BASELINES]
    print_header(
        *("Workload", "Runs", *map(contenders.get, found)),
        *(f"× {BASELINES[contender]}" for contender in baselines),
    )
    for name in WORKLOADS:
        for n, runs in enumerate(RUNS):
            rates = {contender: own[name][0][n] for contender, own in found.items()}
            ratios = (f"{rates['fused'] / rates[contender]:.2f}" for contender in baselines)
            print_row(name, f"{runs:,}", *(f"{rate:,.0f}" for rate in rates.values()), *ratios)
    print(f"\nRates are million steps a second on one {gpu}. Ratios are for one bin.\n")
    print_header("Workload", "Compile, s", "Learned: ours", *map(BASELINES.get, baselines))
    for name, (_, compile_seconds, ours) in found["fused"].items():
        print_row(name, f"{compile_seconds:.1f}", ours, *(found[c][name][2] for c in baselines))
