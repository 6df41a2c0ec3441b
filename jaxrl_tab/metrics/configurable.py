"""Built-in metrics that have settings."""

from typing import Any, NamedTuple

from jaxrl_tab.core.component import Component, children
from jaxrl_tab.core.protocols import Agent, Environment
from jaxrl_tab.metrics.metric import Metric


class ConfigurableMetric(Component, base=True):
    """A metric's settings, which are checked, stored and read from a file as any component's."""

    def metric(self) -> Metric:
        """The curve that these settings stand for.

        Returns:
            Its declaration, under its usual name.
        """
        raise NotImplementedError

    def check(self, env: Environment, agent: Agent) -> None:
        """Refuse what it cannot measure, before anything compiles.

        Args:
            env: The task.
            agent: The agent.
        """


class BoundMethod(NamedTuple):
    """A method of a `ConfigurableMetric`. Equal settings give equal ones, which share a program."""

    kind: type[ConfigurableMetric]
    values: tuple[tuple[str, Any], ...]
    method: str

    @classmethod
    def of(cls, settings: ConfigurableMetric, method: str) -> Any:
        return cls(type(settings), tuple(children(settings).items()), method)

    @property
    def settings(self) -> ConfigurableMetric:
        return self.kind(**dict(self.values))

    def __call__(self, *args: Any) -> Any:
        return getattr(self.settings, self.method)(*args)


def settings_of(metric: Metric) -> ConfigurableMetric | None:
    """What `metric` was made from, if it has settings."""
    read: Any = metric.at_bin_end
    return read.settings if isinstance(read, BoundMethod) else None
