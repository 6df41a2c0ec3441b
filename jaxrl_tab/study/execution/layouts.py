"""One agent's part of a study as the plain data that a folder and a result are laid out by."""

from collections.abc import Callable, Iterable
from typing import Any

import jax

from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.version import VERSION
from jaxrl_tab.engines.program import Program
from jaxrl_tab.loop.task import Task
from jaxrl_tab.metrics.axes import axes_of
from jaxrl_tab.metrics.configurable import settings_of
from jaxrl_tab.metrics.names import BUILT_IN, WITHOUT_A_MODEL
from jaxrl_tab.store.description import Describer, Description
from jaxrl_tab.store.layout import Dimension, Layout, Point, Variable
from jaxrl_tab.study.design import Design
from jaxrl_tab.study.grid import Axis
from jaxrl_tab.study.ranges import range_attributes

type Describe = Callable[[Any, str], Description]


def layout_of(
    design: Design, agent: str, programs: Iterable[Program], describer: Describer | None
) -> Layout:
    """With no `describer`, as when nothing is stored, the settings have only their labels."""
    describe: Describe = describer or (lambda value, path: {})
    grid, task = design.grids[agent], design.groups[agent][0].task
    fixed = _options(design, task, describe)
    for path, part in grid.parts.items():
        fixed |= describe(part, path)
    dimensions = [_dimension(axis, describe) for axis in grid.axes]
    attributes = {"task": "prediction" if task.agent.predicts else "control"}
    attributes |= {"jaxrl_tab": VERSION, "jax": jax.__version__} | range_attributes(grid)
    layout = Layout(agent, fixed, dimensions, design.seeds, _variables(programs), attributes)
    return layout.with_budget(task.budget)


def _options(design: Design, task: Task, describe: Describe) -> Description:
    """What is recorded."""
    options: Description = {
        "keep": sorted(set(design.keep)),
        "metrics": sorted(m.name for m in task.metrics),
    }
    for metric in task.metrics:
        is_ours = metric in (BUILT_IN.get(metric.name), WITHOUT_A_MODEL.get(metric.name))
        function = getattr(metric.at_bin_end, "function", None)
        given = settings_of(metric) or function or metric
        options |= describe(metric.name if is_ours else given, f"metrics.{metric.name}")
    return options


def _dimension(axis: Axis, describe: Describe) -> Dimension:
    paths = [".".join(map(str, field.path)) for field in axis.fields]
    points = [Point([], {}) for _ in range(axis.size)]
    for field, path in zip(axis.fields, paths, strict=True):
        for point, label, value in zip(points, field.labels, field.values, strict=True):
            point.labels.append(label)
            point.settings.update(describe(value, path))
    return Dimension(axis.name, [field.name for field in axis.fields], paths, points)


def _variables(programs: Iterable[Program]) -> dict[str, Variable]:
    """Each has room for what any of the programs records under its name."""
    variables: dict[str, Variable] = {}
    for program in programs:
        task, shapes = program.task, program.outcome_shapes
        axes = {
            m.name: axes_of(m, shapes[m.name].shape[1:], task.env, task.agent) for m in task.metrics
        }
        for name, array in shapes.items():
            own = Variable(array.dtype.name, list(array.shape), axes.get(name) or None)
            if len(own.shape) != len(variables.get(name, own).shape):
                raise ConfigError(f"metrics: {name} has more axes in one setting than in another")
            variables[name] = own.covering(variables.get(name, own))
    return variables
