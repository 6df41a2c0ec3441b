"""Numbers that change during a run. Any of them can stand where `alpha` or `epsilon` does."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component, has_sweep
from jaxrl_tab.core.protocols import Clock

__all__ = [
    "Exponential",
    "Harmonic",
    "Linear",
    "PerFeature",
    "Progress",
    "SampleAverage",
    "Schedule",
    "scheduled",
]


class Progress(NamedTuple):
    """What a schedule may depend on.

    `visits` counts earlier visits: to the state and action for a step size, and to the state for a
    policy. Over several features it is their mean count. It is `None` unless a schedule asks for
    it. `active` is the number of features that are active at once.
    """

    clock: Clock
    visits: Array | None = None
    active: int = 1


class Schedule(Component, base=True):
    """A number that depends on a run's progress."""

    def __call__(self, progress: Progress) -> Array:
        raise NotImplementedError

    @property
    def counts_visits(self) -> bool:
        """Whether the agent must count visits for it."""
        return False

    def extremes(self) -> tuple[Any, ...]:
        """Values that bound it, which must lie in the range of the field that it is given to."""
        return ()


def scheduled(
    default: Any,
    low: float | None = None,
    high: float | None = None,
    *,
    above: float | None = None,
    doc: str = "",
) -> Any:
    """Declare a field that takes a number in this range, or a schedule that stays inside it."""
    valid = fields.Range(low, high, above)

    def convert(value: Any) -> Any:
        if not isinstance(value, Schedule):
            return valid(value)
        for extreme in () if has_sweep(value) else value.extremes():
            valid(extreme)
        return value

    spec = ScheduledSpec(doc=doc, convert=convert, accepts=f"{valid}, or a schedule", kind=Schedule)
    return fields.declare(spec, default)


class ScheduledSpec(fields.PartSpec, fields.ScalarSpec):
    """A field that holds a number or a schedule."""


def current(setting: Any, progress: Progress) -> Array:
    """The value now of a number or a schedule."""
    return setting(progress) if isinstance(setting, Schedule) else setting


def counts_visits(setting: Any) -> bool:
    """Whether a number or a schedule needs visit counts."""
    return isinstance(setting, Schedule) and setting.counts_visits


class _Decay(Schedule, base=True):
    """A schedule over one of the three counts."""

    by: str = fields.choice(
        "step", ("step", "episode", "visit"), doc="What to count.", kw_only=True
    )

    @property
    def counts_visits(self) -> bool:
        return self.by == "visit"

    def count(self, progress: Progress) -> Array:
        counts = {**progress.clock._asdict(), "visit": progress.visits}
        return jnp.asarray(counts[self.by], float)


class Linear(_Decay):
    """Moves from `start` to `end` over `duration` counts, then stays."""

    start: float = fields.number(1.0, doc="Value at count 0.")
    end: float = fields.number(0.0, doc="Value from count `duration` on.")
    duration: float = fields.number(1000, above=0, doc="Counts that the change takes.")

    def __call__(self, progress: Progress) -> Array:
        done = jnp.minimum(self.count(progress) / self.duration, 1)
        return (1 - done) * self.start + done * self.end

    def extremes(self) -> tuple[Any, ...]:
        return self.start, self.end


class Exponential(_Decay):
    """`end` + (`start` − `end`) · `rate`ⁿ after n counts."""

    start: float = fields.number(1.0, doc="Value at count 0.")
    rate: float = fields.number(0.999, high=1, above=0, doc="Factor for each count.")
    end: float = fields.number(0.0, doc="The limit.")

    def __call__(self, progress: Progress) -> Array:
        return self.end + (self.start - self.end) * self.rate ** self.count(progress)

    def extremes(self) -> tuple[Any, ...]:
        return self.start, self.end


class Harmonic(_Decay):
    """`start` · (`scale` / (`scale` + n))^`power` after n counts: by default 1, 1/2, 1/3, ..."""

    start: float = fields.number(1.0, doc="Value at count 0.")
    scale: float = fields.number(1.0, above=0, doc="Counts that halve it, at power 1.")
    power: float = fields.number(1.0, 0, doc="Exponent of the decay.")

    def __call__(self, progress: Progress) -> Array:
        return self.start * (self.scale / (self.scale + self.count(progress))) ** self.power

    def extremes(self) -> tuple[Any, ...]:
        return (self.start,)


class SampleAverage(Schedule):
    """1 / visits, this one included, shared among the active features: a running mean."""

    def __call__(self, progress: Progress) -> Array:
        return 1 / ((jnp.asarray(progress.visits, float) + 1) * progress.active)

    @property
    def counts_visits(self) -> bool:
        return True


class PerFeature(Schedule):
    """`value` / active features. At 1, one update of a tile-coded estimate reaches its target."""

    value: float | Schedule = scheduled(
        0.5, 0, doc="The step size of all active features together."
    )

    def __call__(self, progress: Progress) -> Array:
        return current(self.value, progress) / progress.active

    @property
    def counts_visits(self) -> bool:
        return counts_visits(self.value)

    def extremes(self) -> tuple[Any, ...]:
        return self.value.extremes() if isinstance(self.value, Schedule) else (self.value,)
