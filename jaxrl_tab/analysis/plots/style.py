"""The colours and labels of agents and their settings, which all plots of studies share.

A plot makes one `Style` from its data and its caller's `colors` and `labels`:

    style = Style(data, colors, labels)
    ax.plot(x, y, color=style.color(agent), label=style.label(agent))  # one line for each agent
    ax.plot(x, y, **style.line(ax, agent, setting))                    # or several, best first
"""

import collections
import functools
import itertools
import re
import zlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like, to_hex, to_rgb
from matplotlib.mathtext import MathTextParser

from jaxrl_tab.analysis.plots.drawing import literal, rounded
from jaxrl_tab.analysis.stats.scores import Data, by_agent
from jaxrl_tab.analysis.stats.settings import describe, swept
from jaxrl_tab.core.errors import ConfigError, unknown
from jaxrl_tab.study import Result

type Colors = Mapping[str, Any] | None
type Labels = Mapping[str, str] | None

_MARKERS = "os^Dv<>Pph"  # no cross, which stands for divergence
_ALIKE = 0.3  # a `_distance` under which two thin lines are hard to tell apart
_STRONG = 5  # matplotlib's cycle begins with its clearest colours, and goes on to brown and grey

# For each of matplotlib's colour cycles, the colour of every agent so far. A selection such as
# result["q"] does not say which agents q had to differ from, so its name alone cannot decide.
_given: dict[tuple[str, ...], dict[str, str]] = collections.defaultdict(dict)


class Style:
    """How the agents in some data, and their settings, look in one plot.

    An agent takes one of the first colours of matplotlib's cycle by the hash of its name, or a free
    one if another agent has that, and keeps it for as long as Python runs.

    Args:
        data: A study's `Result`, or any selection of its data.
        colors: Matplotlib colours, by an agent's name or by a setting such as `"alpha=0.1"`.
        labels: Text to show in place of an agent's name, a field's name or a setting. It may hold
            mathtext, whereas names from the data are always shown as they are.
    """

    def __init__(self, data: Data, colors: Colors = None, labels: Labels = None) -> None:
        self._colors = {k: _color(k, v) for k, v in _entries("colors", colors, data).items()}
        self._labels = {k: _text(k, v) for k, v in _entries("labels", labels, data).items()}
        self._agents = _agent_colors(by_agent(data), self._colors)
        self._lines = collections.defaultdict[str, list[str]](list)  # the colours so far
        self._values = collections.defaultdict[str, list[float]](list)
        for dataset in by_agent(data).values():
            for name in swept(dataset):
                if dataset[name].dtype.kind == "f":
                    self._values[name] += dataset[name].values.tolist()

    def color(self, agent: str) -> str:
        """The agent's own colour."""
        return self._agents[agent]

    def label(self, name: str, setting: Mapping[str, Any] | None = None) -> str:
        """What to show for an agent's or a field's name, and after it an agent's `setting`."""
        words = self._word(name)
        if setting:
            is_named = len(self._agents) > 1 or name in self._labels
            words = f"{words} " * is_named + self._setting(setting)
            words = self._labels.get(f"{name} {describe(setting)}", words)
        return " " * words.startswith("_") + words  # or a legend would leave it out

    def value(self, field: str, value: Any) -> str:
        """What to show for one value of a field, as on an axis."""
        return self._labels.get(describe({field: value})) or self._value(field, value)

    def line(self, ax: Axes, agent: str, setting: Mapping[str, Any]) -> dict[str, Any]:
        """The `color`, `marker` and `label` of the line that is about to be drawn on `ax`.

        An agent's first line there has its colour and circles. Later ones differ in both. Many
        shades of one colour are hard to tell apart, so only a colour that was chosen is shaded.
        """
        keys = f"{agent} {describe(setting)}", describe(setting), *_each(setting), agent
        chosen = next((self._colors[key] for key in keys if key in self._colors), None)
        color, earlier = chosen or self.color(agent), self._lines[agent]
        taken = [to_hex(line.get_color()) for line in ax.lines]
        taken += [to_hex(one) for key, one in self._colors.items() if "=" in key]
        if color in earlier or (not chosen and color in taken):
            so_far = list(itertools.chain(taken, self._agents.values(), *self._lines.values()))
            color = _furthest(_shades(color), so_far) if chosen else _unlike(so_far)
        marker = _MARKERS[len(earlier) % len(_MARKERS)]
        earlier.append(color)
        return {"color": color, "marker": marker, "label": self.label(agent, setting)}

    def _word(self, name: Any) -> str:
        return self._labels.get(name, literal(name))

    def _value(self, field: str, value: Any) -> str:
        if isinstance(value, float | np.floating):
            return rounded(float(value), self._values[field])
        return self._word(value)

    def _setting(self, setting: Mapping[str, Any]) -> str:
        parts = (
            self._labels.get(key, f"{self._word(field)}={self._value(field, value)}")
            for key, (field, value) in zip(_each(setting), setting.items(), strict=True)
        )
        return self._labels.get(describe(setting), ", ".join(filter(None, parts)))


def _each(setting: Mapping[str, Any]) -> list[str]:
    return [describe({field: value}) for field, value in setting.items()]


def _entries(argument: str, given: Any, data: Data) -> Mapping[str, Any]:
    """One dict may serve many figures, so it is refused only if none of it fits a whole study."""
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        keys = "an agent's name, or a setting such as 'alpha=0.1'"
        raise ConfigError(f"{argument}: must be a dict in which each key is {keys}; got {given!r}")
    if given and isinstance(data, Result):
        fields = [(name, one[name].values.tolist()) for one in data.values() for name in swept(one)]
        words = {word for name, values in fields for word in (name, *map(str, values))}
        known = {*data, *(words if argument == "labels" else ())}
        settings = [describe({name: value}) for name, values in fields for value in values]
        if not any(key in known or any(one in key for one in settings) for key in given):
            error = unknown("agent or setting", next(iter(given)), [*data, *settings[:10]])
            raise ConfigError(f"{argument}: {error}")
    return given


def _color(key: str, color: Any) -> str:
    if not is_color_like(color):
        raise ConfigError(f"colors: {key!r} has {color!r}, which is not a matplotlib colour")
    return color if isinstance(color, str) else to_hex(color, keep_alpha=True)


def _text(key: str, label: Any) -> str:
    if not isinstance(label, str):
        raise ConfigError(f"labels: {key!r} has {label!r}, which is not text")
    dollar = re.compile(r"(?<!\\)\$")
    if len(dollar.findall(label)) % 2:  # or it could pair with a dollar in another label
        return dollar.sub(r"\\$", label)
    if dollar.search(label) and not mpl.rcParams["text.usetex"]:
        try:
            MathTextParser("path").parse(label)
        except ValueError:
            raise ConfigError(
                f"labels: {key!r} has {label!r}, which is not valid mathtext"
            ) from None
    return label


def forget_colors() -> None:
    """Free the colours that agents have taken, before figures of unrelated agents."""
    _given.clear()


def _agent_colors(agents: Collection[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """Each agent's colour: the chosen one, or else its usual one unless that is like a chosen."""
    cycle = _cycle()
    given, strong = _given[cycle], cycle[:_STRONG]
    for agent in sorted(set(agents) - set(given)):
        start = zlib.crc32(agent.encode(errors="replace")) % len(strong)
        in_turn = *strong[start:], *strong[:start], *cycle[_STRONG:]
        free = [color for color in in_turn if color not in given.values()]
        beside = [given[other] for other in agents if other in given]
        if not free:
            given[agent] = _spare(given.values(), beside)
        else:
            given[agent] = free[0] if free[0] in strong else _furthest(free, [*beside, "grey"])
    colors = {agent: chosen.get(agent, given[agent]) for agent in agents}
    fixed = [chosen[agent] for agent in agents if agent in chosen]
    for agent in agents:
        if agent not in chosen and fixed and _distance([colors[agent]], fixed)[0] < _ALIKE:
            colors[agent] = _furthest([*cycle, *_spare_colors()], colors.values())
    return colors


def _cycle() -> tuple[str, ...]:
    listed = mpl.rcParams["axes.prop_cycle"].by_key().get("color", ["black"])
    return tuple(dict.fromkeys(map(to_hex, listed)))


def _unlike(taken: Collection[str]) -> str:
    """The cycle's first colour that is like none of those `taken`, or else one beyond it."""
    free = itertools.compress(_cycle(), _distance(_cycle(), taken) >= _ALIKE)
    return next(free, None) or _furthest(_spare_colors(), taken)


def _spare(taken: Collection[str], beside: Collection[str]) -> str:
    """A colour beyond the cycle. It matters most that it is unlike those `beside` it."""
    spare = _spare_colors()
    room = _distance(spare, taken)
    if beside:
        room = np.minimum(4 * room, _distance(spare, beside))
    return spare[room.argmax()] if room.any() else _furthest(spare, beside or taken)


@functools.cache
def _spare_colors() -> list[str]:
    levels = np.linspace(0, 1, 11)
    return _visible(itertools.product(levels, repeat=3))


def _shades(color: str) -> list[str]:
    """Lighter and darker versions of `color`."""
    pure, shares = np.array(to_rgb(color)), np.linspace(0, 0.55, 6).tolist()
    mixed = (pure + share * (ink - pure) for ink in (0, 1) for share in shares)
    return _visible(mixed) or _spare_colors()


def _visible(colors: Iterable[Any]) -> list[str]:
    """Those that are not too pale for white paper."""
    return [to_hex(color) for color in colors if np.dot(color, (0.3, 0.6, 0.1)) < 0.75]


def _furthest(candidates: list[str], others: Collection[str]) -> str:
    return candidates[_distance(candidates, others).argmax()]


def _distance(colors: Collection[str], others: Collection[str]) -> np.ndarray:
    """How far each colour is from the nearest of `others`, with channels weighted as by the eye."""
    first, second = (np.array([to_rgb(color) for color in side]) for side in (colors, others))
    return np.sqrt((first[:, None] - second) ** 2 @ (3, 4, 2)).min(1)
