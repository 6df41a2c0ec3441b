"""The five workloads through `Study` on one GPU, beside three baselines on the same GPU."""

import importlib
import os

from scripts.benchmarks.harness import isolated, print_header, print_row, timed
from scripts.benchmarks.headline import FEW_RUNS, SHORT_STEPS
from scripts.benchmarks.workloads import WORKLOADS

RUNS = (2000, 65536)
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


def study_job(engine, name, work):
    import jaxrl_tab as rl
    from scripts.benchmarks.ours import parts

    env, agent = parts(name, work)

    def job():
        study = rl.Study(env, agent, seeds=work.runs, steps=work.steps, engine=engine)
        data = study.run(progress=False, device="gpu").data
        return data.reward.values.mean(1) * work.steps, data.episodes.values.sum(1)

    return job


def make_job(contender, name, work):
    if contender in THROUGH_XLA and importlib.import_module("jax").default_backend() != "gpu":
        raise Unavailable("needs JAX's CUDA build")
    if contender in ("fused", "xla"):
        return study_job(contender, name, work)
    try:
        module = importlib.import_module(f"scripts.benchmarks.{contender}")
    except ModuleNotFoundError as error:
        raise Unavailable(f"needs {error.name}") from None
    return module.make_job(name, work)


def measure(contender, name, runs):
    """Million steps a second, seconds to compile, and what was learned."""
    # The baselines use one GPU, and `Study` would use them all.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    if contender == "fused":  # JAX's CUDA build would take most of the GPU's memory
        os.environ["JAX_PLATFORMS"] = "cpu"
    work = WORKLOADS[name]._replace(runs=runs)
    shortened = contender == "gymnax_rlax" and name != "bandit"
    timed_work = work._replace(steps=SHORT_STEPS) if shortened else work
    timing = timed(make_job(contender, name, timed_work), repeats=3)
    reward, episodes = (
        make_job(contender, name, work._replace(runs=FEW_RUNS))() if shortened else timing.outcome
    )
    by_reward = name in ("bandit", "taxi-trace")
    learned = f"{reward.mean() / work.steps:.2f}" if by_reward else f"{episodes.mean():.1f}"
    return runs * timed_work.steps / timing.seconds / 1e6, timing.compile_seconds, learned


def baseline_cells(contender, name, runs, our_rate):
    """Its rate, ours as a multiple of it, and what it learned."""
    try:
        rate, _, learned = isolated("gpu:measure", contender, name, runs, cores=CORES)
    except Unavailable as reason:
        return str(reason), "–", "–"
    return f"{rate:,.1f}", f"{our_rate / rate:.2f}", learned


def main():
    try:
        gpu = isolated("gpu:first_gpu")
    except Unavailable as reason:
        print(reason)
        return
    labels = BASELINES.values()
    print_header(
        *("Workload", "Runs", "Study", *labels, *(f"× {label}" for label in labels)),
        *("Compile, s", f"Learned: ours, {', '.join(labels)}"),
    )
    for name in WORKLOADS:
        for runs in RUNS:
            rate, compile_seconds, ours = isolated("gpu:measure", "fused", name, runs, cores=CORES)
            cells = (baseline_cells(contender, name, runs, rate) for contender in BASELINES)
            rates, ratios, learned = zip(*cells, strict=True)
            print_row(
                *(name, f"{runs:,}", f"{rate:,.1f}", *rates, *ratios),
                *(f"{compile_seconds:.1f}", ", ".join([ours, *learned])),
            )
    print(f"\nRates are million steps a second on one {gpu}. What is learned is reward a step on")
    print("bandit and taxi-trace, and episodes elsewhere.")
