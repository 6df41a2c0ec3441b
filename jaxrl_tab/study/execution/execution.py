"""Doing a study's runs: finding what is missing, running it in blocks, and saving each."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

from jaxrl_tab.checking.pairing import check_pairing
from jaxrl_tab.core.authorship import has_users_code
from jaxrl_tab.engines.devices import default_workers, devices_for, platform_of, run_checked
from jaxrl_tab.engines.fused import Fused
from jaxrl_tab.engines.identity import engine_now
from jaxrl_tab.engines.program import Leg, Program
from jaxrl_tab.engines.runs import Outcome
from jaxrl_tab.engines.stages import Report
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.store.block_files import StoredBlock
from jaxrl_tab.store.conditions import conditions
from jaxrl_tab.store.description import Describer
from jaxrl_tab.store.folder import DATA, Store
from jaxrl_tab.store.layout import Layout
from jaxrl_tab.store.outcomes import Outcomes
from jaxrl_tab.study.design import Design
from jaxrl_tab.study.execution.blocks import Block, Part, blocks, in_legs
from jaxrl_tab.study.execution.checkpoints import Checkpoints
from jaxrl_tab.study.execution.cluster import Cluster
from jaxrl_tab.study.execution.layouts import layout_of
from jaxrl_tab.study.execution.request import Request
from jaxrl_tab.study.execution.snapshot import Snapshot
from jaxrl_tab.study.execution.workers import progress_bar, work_through
from jaxrl_tab.study.groups import Group
from jaxrl_tab.study.limits import Plan, check_disk, check_memory
from jaxrl_tab.study.loading import as_result
from jaxrl_tab.study.result import Origin, Result

# XLA holds a block's state as the loop's input, its output and its scratch space.
_COPIES_OF_STATE = 3
_MOST_TABLE_BYTES = 2**28  # of the environments that one block's runs are in
_BYTES_NAMING_A_RUN, _BYTES_A_FILE = 16, 4096


class Execution:
    """A study, set against what its folder already holds. Until `run`, nothing is written."""

    def __init__(
        self,
        design: Design,
        folder: str | Path | None,
        workers: int | None,
        device: str | None,
        cluster: Cluster | None = None,
        only_plans: bool = False,
    ) -> None:
        self.design, self.device, self.cluster = design, device, cluster
        self.store = None if folder is None else Store(folder, design.budget.total)
        self.checkpoints: Checkpoints | None = None
        self.engine = engine_now(design.engine)
        self.snapshot = Snapshot(design.keep, self.engine, in_outline=only_plans)
        self.describers = {name: Describer() for name in design.grids}
        self.parts = [
            self._part(name, group) for name, groups in design.groups.items() for group in groups
        ]
        programs = dict.fromkeys(part.program for part in self.parts)
        if cluster:
            for program in programs:
                cluster.admit(program)
        # A cluster's workers find their own devices, which this machine need not have.
        self.devices = {p: devices_for(p, None if cluster else device) for p in programs}
        usual = max(map(default_workers, self.devices.values()))
        usual = 1 if jax.config.jax_disable_jit else usual  # one thread, for a debugger
        self.workers = 0 if cluster else workers or usual
        self.layouts = {name: self._layout(name) for name in design.grids}
        self.conditions = self._conditions()
        self.request = self.store and Request(
            self.store, design, self.layouts, self.describers, self.snapshot, self.conditions
        )
        check_memory(self.result_bytes, self.working_bytes)

    @functools.cached_property
    def outcomes(self) -> dict[str, Outcomes]:
        """By agent, with the runs that the folder already holds."""
        outcomes = {name: Outcomes(layout) for name, layout in self.layouts.items()}
        if self.request:
            self.request.read(outcomes)
        return outcomes

    @property
    def result_bytes(self) -> int:
        return sum(layout.runs * layout.run_bytes for layout in self.layouts.values())

    @property
    def working_bytes(self) -> int:
        largest = max(  # only XLA pads a block
            program.run_bytes * (min(width, self.design.runs) if program.is_fused else width)
            for _, _, program, width in self.parts
        )
        at_once = sum(self._full_blocks(part) for part in self.parts)
        joining = self.result_bytes if self.store and len(self.layouts) > 1 else 0
        return max(_COPIES_OF_STATE * largest * min(self.workers, at_once), joining)

    def plan(self, shard: tuple[int, int] = (0, 1)) -> Plan:
        """The work that is left for `shard`. It is refused if the disk cannot take it."""
        left = [(part, int(wanted.sum())) for part, wanted in self._wanted(shard) if wanted.any()]
        if left:
            self._check_other_budgets()
        count = sum(math.ceil(runs / self._block_size(part)) for part, runs in left)
        disk = count * _BYTES_A_FILE + sum(
            runs * (self.layouts[part.agent].run_bytes + _BYTES_NAMING_A_RUN) for part, runs in left
        )
        if left or not (self.store and (self.store.folder / DATA).exists()):
            disk += self.result_bytes
        if self.store:
            check_disk(self.store.folder, disk)
        return Plan(
            settings=self.design.runs // len(self.design.seeds),
            runs=self.design.runs,
            to_run=sum(runs for _, runs in left),
            blocks=count,
            compiles=len({part.program for part, _ in left}),
            result_bytes=self.result_bytes,
            working_bytes=self.working_bytes,
            disk_bytes=disk,
            engines=self._engines(),
        )

    def run(self, shard: tuple[int, int], progress: bool | None) -> Result:
        request, cluster, to_run = self.request, self.cluster, self.plan(shard).to_run
        if request:
            request.begin(to_run > 0, self.workers or 1, progress)
        shorter = self._shorter(shard, progress) if to_run else []
        if self.store:
            self.checkpoints = Checkpoints(
                self.store, self.design, self.outcomes, self.snapshot, self.conditions
            )

        def jobs() -> Iterator[tuple[Part, Block]]:
            for part, wanted in self._wanted(shard):
                for block in self._blocks(part, wanted, shorter):
                    yield part, block

        with progress_bar(to_run, progress) as advance:
            threads = cluster.in_flight if cluster else self.workers
            work_through(jobs(), self._work, threads, advance)
        if request and self.checkpoints:
            request.read(self.outcomes)  # what other shards have done meanwhile
            self.checkpoints.drop_finished()
        for agent, chosen in (self.design.chosen or {}).items():  # whatever else the folder has
            self.outcomes[agent].finished &= chosen
        result = as_result(self.outcomes, Origin(self.design.task, self.conditions))
        if request:
            request.finish(result)
        return result

    def _check_other_budgets(self) -> None:
        """Refuse users' code that is not what computed the folder's runs of another budget."""
        if self.store and any(has_users_code(part.group.task) for part in self.parts):
            for budget in self.store.budgets():
                if budget.total != self.design.budget.total:
                    self._for_budget(budget, only_plans=True)

    def _for_budget(self, budget: Budget, only_plans: bool = False) -> Execution:
        assert self.store
        options = self.workers, self.device, self.cluster, only_plans
        return Execution(self.design.with_budget(budget), self.store.folder, *options)

    def _shorter(self, shard: tuple[int, int], progress: bool | None) -> list[dict[str, Outcomes]]:
        """The folder's runs with shorter budgets, from the longest, for as long as any may help."""
        found: list[dict[str, Outcomes]] = []
        if not self.store or "state" not in self.design.keep:
            return found
        lacking = list(self._wanted(shard))
        for budget in reversed(self.store.budgets()):
            if budget.total < self.design.budget.total and any(mask.any() for _, mask in lacking):
                check_memory((2 + len(found)) * self.result_bytes, self.working_bytes)
                source = self._for_budget(budget)
                assert source.request
                source.request.begin(True, self.workers or 1, progress)
                found.append(source.outcomes)
                for part, mask in lacking:
                    mask &= ~source.outcomes[part.agent].finished[part.group.settings]
        return found

    def _blocks(
        self, part: Part, wanted: np.ndarray, shorter: list[dict[str, Outcomes]]
    ) -> Iterator[Block]:
        """The `wanted` runs, each to go on from the furthest point that the folder has."""
        size = self._block_size(part)
        if self.checkpoints:
            yield from self.checkpoints.blocks(part.agent, part.group, wanted)
        for source in (outcomes[part.agent] for outcomes in shorter):
            begun = source.finished[part.group.settings]
            for block in blocks(part.group, wanted & begun, size):
                yield block._replace(earlier=source.rows(block.settings, block.seed_positions))
            wanted &= ~begun
        yield from blocks(part.group, wanted, size)

    def _work(self, job: tuple[Part, Block], worker: int, report: Report) -> None:
        """Do a block, in legs if there is a folder to save them in."""
        part, whole = job
        device = self.devices[part.program][worker % len(self.devices[part.program])]
        seconds = self.checkpoints.seconds_apart if self.checkpoints else math.inf

        def leg(block: Block, report: Report) -> Leg:
            runs = block.runs(self.design.seeds)
            if self.cluster:
                return self.cluster.run(part.program, runs, self.conditions, report, seconds)
            return run_checked(part.program, runs, device, report, seconds)

        saved = set()
        for finished, outcome, paused in in_legs(whole, leg, report):
            if len(finished.rows):
                self._take(part, finished, outcome)
            if self.checkpoints and len(paused.rows):
                saved.add(self.checkpoints.save(part.agent, paused))
        for path in saved:
            path.unlink(missing_ok=True)

    def _take(self, part: Part, block: Block, outcome: Outcome) -> None:
        outcomes = self.outcomes[part.agent]
        if self.request:
            digest = self.snapshot.program_digest(part.group.task)
            keys, seeds = outcomes.keys[block.settings], self.design.seeds[block.seed_positions]
            self.request.save(StoredBlock(part.agent, digest, keys, seeds, outcome))
        outcomes.put(block.settings, block.seed_positions, outcome)

    def _wanted(self, shard: tuple[int, int]) -> Iterator[tuple[Part, np.ndarray]]:
        """For each part, a `[row, seed]` mask of this shard's runs that are missing.

        Shards take the whole study's full blocks in turn, so a share depends neither on what is
        done nor on the machine. Each then divides its share to suit its own workers.
        """
        index, count = shard
        for part in self.parts:
            wanted = ~self.outcomes[part.agent].finished[part.group.settings]
            if self.design.chosen is not None:
                wanted &= self.design.chosen[part.agent][part.group.settings]
            own = np.arange(self._full_blocks(part)) % count == index % count
            yield part, wanted & own.repeat(part.width)[: wanted.size].reshape(wanted.shape)
            index -= len(own)

    def _full_blocks(self, part: Part) -> int:
        return math.ceil(len(part.group.settings) * len(self.design.seeds) / part.width)

    def _part(self, agent: str, group: Group) -> Part:
        if has_users_code(group.task):  # which may have been edited since the study was made
            check_pairing(group.task.env, group.task.agent)
        solved = group._replace(tasks=[*map(self.snapshot.solved, group.tasks)])
        program = self.snapshot.program(solved.task)
        return Part(agent, solved, program, self._width(group, program, "cpu"))

    def _width(self, group: Group, program: Program, platform: str) -> int:
        """A full block for this kind of device, unless its environments' tables are too large."""
        width = program.width(group.task, platform)
        most_envs = max(_MOST_TABLE_BYTES // max(program.env_bytes, 1), 1)
        if not program.is_fused or len(group.tasks) <= most_envs:
            return width
        in_one_env = len(group.settings) // len(group.tasks) * len(self.design.seeds)
        return min(width, most_envs * in_one_env)

    def _block_size(self, part: Part) -> int:
        """A full block for its device. A fused one is smaller if that keeps more workers busy."""
        platform = self.device or platform_of(self.devices[part.program][0])
        size = self._width(part.group, part.program, platform)
        if isinstance(engine := part.program.engine, Fused) and self.workers:
            return min(size, engine.share(self.design.runs, self.workers))
        return size

    def _conditions(self) -> dict[str, str]:
        """What the runs' bits depend on, besides their settings and code."""
        programs, engine = self.devices, self.engine
        if engine == "fused" and not any(p.engine.slower_because for p in programs):  # type: ignore[union-attr]
            engine = "auto"  # which chooses the same
        on_xla = [devices[0] for program, devices in programs.items() if not program.is_fused]
        return conditions(*on_xla[:1]) | {"engine": engine}

    def _engines(self) -> tuple[str, ...]:
        """A line for each agent that does not run whole on the fused engine, or else one word."""
        lines: dict[str, None] = {}
        for agent, _, program, _ in self.parts:
            if program.cause:
                lines[f"xla for {agent}, as {program.cause}"] = None
            for metric, cause in program.apart.items():
                lines[f"xla for the metric {metric.name}, as {cause}"] = None
        return (*["fused"] * any(part.program.is_fused for part in self.parts), *lines)

    def _layout(self, agent: str) -> Layout:
        programs = dict.fromkeys(part.program for part in self.parts if part.agent == agent)
        describer = self.describers[agent] if self.store else None
        return layout_of(self.design, agent, programs, describer)
