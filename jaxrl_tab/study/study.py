"""The study: a grid of settings, times seeds."""

import copy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl_tab.checking.pairing import check_pairing, checking_once
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import clean, naming
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.per_seed import check_seeds
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.core.sweep import Sweep
from jaxrl_tab.engines.devices import device_kind
from jaxrl_tab.engines.fused import engine_named
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.task import has_model
from jaxrl_tab.metrics.metric import Metric
from jaxrl_tab.metrics.names import resolve
from jaxrl_tab.study import display
from jaxrl_tab.study.design import Design
from jaxrl_tab.study.execution.cluster import Cluster
from jaxrl_tab.study.execution.execution import Execution
from jaxrl_tab.study.grid import Grid
from jaxrl_tab.study.groups import groups
from jaxrl_tab.study.limits import MOST_RUNS, Plan, check_memory
from jaxrl_tab.study.result import Result

_MANY_SETTINGS = 10_000
_FEWEST_BYTES_A_BIN = 16
_KEEPABLE = ("weights", "state")
_ENV, _AGENT = fields.PartSpec.of(Environment), fields.PartSpec.of(Agent)


class Study:
    """Every combination of the `sweep`s in `env` and `agent`, each run once for every seed.

    This is the main way to use the package. Making a study checks every setting, before anything
    compiles. `plan` then says what it will take, and `run` does it.

    Args:
        env: The environment.
        agent: One agent, or several in a dict by name.
        seeds: A count, for seeds from 0, or a sequence of seeds.
        steps: The budget in steps. Give this or `episodes`.
        episodes: The budget in episodes, which needs the environment to have a time limit.
        bins: Points on each curve. By default at most 100 by steps, and 1,000 by episodes.
        metrics: Further curves: names, `Metric`s, or functions of `(env, agent, agent_state)`. By
            default, `value_error` for a prediction agent where there is a model.
        keep: `["weights"]` keeps each run's final weights. `["state"]` keeps all that a run needs
            to go on, so that its folder can later take a longer budget.
        engine: `"fused"` is this package's compiler, and `"xla"` is plain `jit(vmap(...))`.
            `"auto"` takes the first unless it lacks an operation or XLA is faster; `plan` says.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.QLearning(alpha=rl.sweep([0.1, 0.5]))
        >>> study = rl.Study(rl.envs.CliffWalking(), agent, seeds=8, steps=5000)
        >>> dict(study.run().data.reward.sizes)
        {'alpha': 2, 'seed': 8, 'step': 100}
    """

    @checking_once()
    def __init__(
        self,
        env: Environment,
        agent: Agent | Mapping[str, Agent],
        *,
        seeds: int | Iterable[int] = 30,
        steps: int | None = None,
        episodes: int | None = None,
        bins: int | None = None,
        metrics: Any = None,
        keep: Iterable[str] = (),
        engine: str = "auto",
    ) -> None:
        engine = engine_named(engine)
        with naming("env"):
            self.env = clean(_ENV, env)
        self.agents = _named(agent)
        self.seeds, self.budget = _seeds(seeds), Budget.of(steps, episodes, bins)
        self.design = design = Design({}, {}, self.seeds, _kept(keep), engine)
        asked = resolve(metrics or ())
        for name, one in self.agents.items():
            design.grids[name] = grid = Grid(self.env, one, [metric.name for metric in asked])
            if self.runs > MOST_RUNS:
                raise ConfigError(f"seeds: make {self.runs:,} runs; the limit is {MOST_RUNS:,}")
            if grid.size > _MANY_SETTINGS:  # they take a while to build and check
                check_memory(self.runs * self.budget.bins * _FEWEST_BYTES_A_BIN)
            first = (0,) * len(grid.shape)  # its faults are named before any use
            check_pairing(grid.variant("env", first), grid.variant("agent", first))
            chosen = _default_metrics(grid, one) if metrics is None else asked
            design.groups[name] = groups(grid, self.budget, chosen)
            check_seeds([group.task.agent for group in design.groups[name]], self.seeds)

    @property
    def runs(self) -> int:
        """The number of runs."""
        return self.design.runs

    def plan(
        self,
        folder: str | Path | None = None,
        *,
        workers: int | None = None,
        device: str | None = None,
    ) -> Plan:
        """Say what `run` would take, or raise its refusal. Nothing is solved, run or written.

        Args:
            folder: A folder whose finished runs need not be done again.
            workers: As for `run`.
            device: As for `run`.

        Returns:
            The counts of runs, blocks and compiles, the engines, and the bytes of memory and disk.
            It prints as a short table.
        """
        return Execution(
            self.design, folder, _workers(workers), device_kind(device), only_plans=True
        ).plan()

    def run(
        self,
        folder: str | Path | None = None,
        *,
        workers: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
        executor: Any = None,
        shard: tuple[int, int] | str | None = None,
    ) -> Result:
        """Do the runs.

        Args:
            folder: Where to save each block as it finishes. Runs already there are not repeated,
                and those that were stopped or had a shorter budget go on from where they were.
            workers: Blocks to run at once. By default one for each core, or for each GPU.
            device: `"cpu"`, or `"gpu"` for all of this machine's. The fused engine gives the same
                bits on both, and takes the CPU by default. XLA takes JAX's devices by default.
            progress: Whether to show a bar. By default, on a terminal or in a notebook.
            executor: A Dask `distributed.Client`, whose workers then do the runs.
            shard: `(i, n)` or `"i/n"`: do only the i-th of n shares, counted from 0 or from 1.

        Returns:
            The labelled curves of every run.
        """
        share, device = _shard(shard, folder), device_kind(device)
        cluster = None if executor is None else Cluster(executor, self.design.keep, device)
        return Execution(self.design, folder, _workers(workers), device, cluster).run(
            share, progress
        )

    def __repr__(self) -> str:
        return display.study_text(self.design)

    def _repr_html_(self) -> str:
        return display.study_html(self.design)


def rung_of(study: Study, budget: Budget, chosen: dict[str, np.ndarray] | None) -> Study:
    """`study` for this `budget`, keeping its state, and with only the runs `chosen` by a mask."""
    rung = copy.copy(study)
    keep = _kept([*study.design.keep, "state"])
    rung.design = study.design.with_budget(budget)._replace(keep=keep, chosen=chosen)
    return rung


def _kept(keep: Any) -> tuple[str, ...]:
    names = tuple(keep) if _is_collection(keep) else (keep,)
    for name in names:
        if name not in _KEEPABLE:
            raise ConfigError(f"keep: {unknown('value', name, _KEEPABLE)}")
    return tuple(name for name in _KEEPABLE if name in names)


def _is_collection(value: Any) -> bool:
    is_one = isinstance(value, str) or getattr(value, "ndim", None) == 0
    return isinstance(value, Iterable) and not is_one


def _workers(workers: Any) -> int | None:
    with naming("workers"):
        return None if workers is None else fields.Range(1, 4096, whole=True)(workers)


def _shard(shard: Any, folder: Any) -> tuple[int, int]:
    if shard is None:
        return 0, 1
    if folder is None:
        raise ConfigError("shard: needs a folder for the shards to share")
    try:
        index, count = map(int, shard.split("/") if isinstance(shard, str) else shard)
    except TypeError, ValueError:
        raise ConfigError(f"shard: must be i/n, such as 2/8; got {shard!r}") from None
    if count < 1 or not 0 <= index <= count:
        raise ConfigError(f"shard: i/n needs 0 ≤ i ≤ n, and n ≥ 1; got {index}/{count}")
    return index, count


def _named(agent: Any) -> dict[str, Agent]:
    if isinstance(agent, Sweep):
        raise ConfigError("agent: to compare agents, name them, as in agent={'a': ..., 'b': ...}")
    agents = dict(agent) if isinstance(agent, Mapping) else {type(agent).__name__: agent}
    if not agents or not all(isinstance(name, str) and name for name in agents):
        raise ConfigError("agent: needs at least one agent, and each name must be text")
    for name, one in agents.items():
        with naming(f"agent {name!r}" if isinstance(agent, Mapping) else "agent"):
            _AGENT.clean(one)
    return agents


def _seeds(seeds: Any) -> np.ndarray:
    with naming("seeds"):
        if not _is_collection(seeds):
            return np.arange(fields.Range(1, MOST_RUNS, whole=True)(seeds))
        if isinstance(seeds, range) and len(seeds) > MOST_RUNS:
            raise ConfigError(f"are {len(seeds):,}; the limit is {MOST_RUNS:,}")
        listed = fields.as_array(seeds if hasattr(seeds, "ndim") else list(seeds))
        unfit = (listed < 0) | (listed >= 2**32) | (listed % 1 != 0)
        if listed.ndim != 1 or not listed.size or unfit.any():
            raise ConfigError(f"must be a count, or whole numbers from 0 to {2**32 - 1:,}")
        values, uses = np.unique(listed, return_counts=True)
        if uses.max() > 1:
            raise ConfigError(f"{values[uses.argmax()]} is listed twice")
        return listed.astype(np.int64)


def _default_metrics(grid: Grid, agent: Agent) -> tuple[Metric, ...]:
    exact = agent.predicts and all(map(has_model, grid.variants("env")))
    return resolve(["value_error"] if exact else [])
