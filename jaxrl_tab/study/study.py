"""The study: a grid of settings, times seeds."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import clean, naming
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.core.sweep import Sweep
from jaxrl_tab.loop import metrics as metrics_module
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.metrics import Metric
from jaxrl_tab.loop.task import has_model
from jaxrl_tab.study.blocks import Block, Group, blocks, groups
from jaxrl_tab.study.grid import Grid
from jaxrl_tab.study.limits import MOST_RUNS, check_memory
from jaxrl_tab.study.outcomes import Outcomes
from jaxrl_tab.study.program import Program, program_for
from jaxrl_tab.study.result import Result
from jaxrl_tab.study.workers import Report, default_workers, progress_bar, work_through

_KEEPABLE = ("weights",)
_ENV = fields.part(fields.MISSING, Environment).metadata["spec"]
_AGENT = fields.part(fields.MISSING, Agent).metadata["spec"]


class Study:
    """Every combination of the `sweep`s in `env` and `agent`, each run once for every seed.

    Args:
        env: The environment.
        agent: One agent, or several by name.
        seeds: A count, for seeds from 0, or a sequence of seeds.
        steps: The budget in steps. Give this or `episodes`.
        episodes: The budget in episodes, which needs a time limit.
        bins: Points on each curve. By default at most 100 by steps, and 1,000 by episodes.
        metrics: Further curves: names, or functions of `(env, agent, agent_state)`. By default,
            `value_error` for a prediction agent where there is a model.
        keep: `["weights"]` keeps each run's final weights.

    Every setting is checked here, before anything compiles.
    """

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
    ) -> None:
        with naming("env"):
            self.env = clean(_ENV, env)
        self.agents = _named(agent)
        self.seeds, self.budget = _seeds(seeds), Budget.of(steps, episodes, bins)
        self.keep = (
            (keep,) if isinstance(keep, str) or not isinstance(keep, Iterable) else tuple(keep)
        )
        for name in self.keep:
            if name not in _KEEPABLE:
                raise ConfigError(f"keep: {unknown('value', name, _KEEPABLE)}")
        self.grids: dict[str, Grid] = {}
        self.groups: dict[str, list[Group]] = {}
        for name, one in self.agents.items():
            chosen = metrics_module.resolve(metrics or ())
            self.grids[name] = Grid(self.env, one, [metric.name for metric in chosen])
            if self.runs > MOST_RUNS:
                raise ConfigError(f"seeds: make {self.runs:,} runs; the limit is {MOST_RUNS:,}")
            if metrics is None:
                chosen = _default_metrics(self.grids[name], one)
            self.groups[name] = groups(self.grids[name], self.budget, chosen)

    @property
    def runs(self) -> int:
        """The number of runs."""
        return len(self.seeds) * sum(math.prod(grid.shape) for grid in self.grids.values())

    def run(self, *, workers: int | None = None, progress: bool | None = None) -> Result:
        """Do the runs, by default on all cores and with a progress bar if there is a terminal."""
        with naming("workers"):
            workers = (
                default_workers() if workers is None else fields.Range(1, 4096, whole=True)(workers)
            )
        prepared = {
            name: [self._prepare(group) for group in found] for name, found in self.groups.items()
        }
        outcomes = {
            name: Outcomes(self.grids[name], self.seeds, self.budget, _weights_shape(pairs))
            for name, pairs in prepared.items()
        }
        check_memory(self._result_bytes(outcomes))

        def work(job: tuple[str, Program, Block], report: Report) -> None:
            name, program, block = job
            reported = [0.0]

            def report_share(share: float) -> None:
                report((min(share, 1) - reported[0]) * len(block.rows))
                reported[0] = min(share, 1)

            numbers = [column[block.rows] for column in block.group.numbers]
            seeds = self.seeds[block.seed_positions].astype(np.uint32)
            outcome = program.run(block.group.task, numbers, seeds, report_share)
            outcomes[name].put(block.settings, block.seed_positions, outcome)

        jobs = (
            (name, program, block)
            for name, pairs in prepared.items()
            for group, program in pairs
            for block in blocks(group, len(self.seeds), program.width)
        )
        with progress_bar(self.runs, progress) as advance:
            work_through(jobs, work, workers, advance)
        return Result(
            {name: found.dataset(self._attributes(name)) for name, found in outcomes.items()}
        )

    def _prepare(self, group: Group) -> tuple[Group, Program]:
        task = group.task.solved()
        return group._replace(task=task), program_for(task, self.keep)

    def _result_bytes(self, outcomes: dict[str, Outcomes]) -> int:
        numbers = 0
        for name, found in outcomes.items():
            curves = (3 if self.budget.by_episodes else 5) + len(self.groups[name][0].task.metrics)
            each = curves * self.budget.bins + len(self.keep) * math.prod(found.weights_shape)
            numbers += each * math.prod(found.grid.shape) * len(self.seeds)
        return 4 * numbers

    def _attributes(self, name: str) -> dict[str, Any]:
        return {"task": "prediction" if self.agents[name].predicts else "control"}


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
        if (
            not isinstance(seeds, Iterable)
            or getattr(seeds, "ndim", None) == 0
            or isinstance(seeds, str)
        ):
            return np.arange(fields.Range(1, MOST_RUNS, whole=True)(seeds))
        if isinstance(seeds, range) and len(seeds) > MOST_RUNS:
            raise ConfigError(f"are {len(seeds):,}; the limit is {MOST_RUNS:,}")
        listed = fields.as_array(seeds if hasattr(seeds, "ndim") else list(seeds))
        if (
            listed.ndim != 1
            or not listed.size
            or ((listed < 0) | (listed >= 2**32) | (listed % 1 != 0)).any()
        ):
            raise ConfigError(f"must be a count, or whole numbers from 0 to {2**32 - 1:,}")
        values, uses = np.unique(listed, return_counts=True)
        if uses.max() > 1:
            raise ConfigError(f"{values[uses.argmax()]} is listed twice")
        return listed.astype(np.int64)


def _default_metrics(grid: Grid, agent: Agent) -> tuple[Metric, ...]:
    exact = agent.predicts and all(map(has_model, grid.variants("env")))
    return metrics_module.resolve(["value_error"] if exact else [])


def _weights_shape(pairs: list[tuple[Group, Program]]) -> tuple[int, ...]:
    return tuple(map(max, zip(*(program.weights_shape for _, program in pairs), strict=True)))
