"""Naming the axes of a metric whose value is an array."""

from jaxrl_tab.core.protocols import Agent, Environment, action_box
from jaxrl_tab.core.spaces import Discrete
from jaxrl_tab.features import Features
from jaxrl_tab.metrics.metric import Metric
from jaxrl_tab.metrics.tables import VALUE_TABLE


def axes_of(metric: Metric, shape: tuple[int, ...], env: Environment, agent: Agent) -> list[str]:
    """The metric's own names, or those that its `shape` leaves no doubt about, or else none."""
    if metric.axes is not None or not shape:
        return list(metric.axes or ())
    if metric.at_bin_end is VALUE_TABLE.at_bin_end:
        return ["state", "action"][: len(shape)]
    sizes = {} if action_box(env) else {"action": env.num_actions}
    if isinstance(space := env.observation_space, Discrete):
        sizes["state"] = space.size
    features = getattr(agent, "features", None)
    if isinstance(features, Features) and features.size(env) != sizes.get("state"):
        sizes["feature"] = features.size(env)
    fitting = [[name for name in sizes if sizes[name] == size] for size in shape]
    if len(set(shape)) == len(shape) and all(len(names) == 1 for names in fitting):
        return [name for (name,) in fitting]
    return []
