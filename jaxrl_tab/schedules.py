"""Schedules: numbers that change during a run.

Give one in place of a number to a field that takes it, such as `alpha`, `epsilon` or `temperature`.
A schedule's own numbers can be swept like any others.

`Linear`, `Exponential` and `Harmonic` follow a count that starts at 0. Their `by` says whether it
is of the run's steps, of its episodes or of visits. A step size counts the visits to the state and
action that it updates, and a policy those to the state. Counting visits needs a table or other
sparse features.
"""

from typing import Any, NamedTuple, NoReturn

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.blame import explaining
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
    """How far a run has come, which is all that a schedule may depend on.

    Attributes:
        clock: The numbers of steps and episodes that the run has finished, as `clock.step` and
            `clock.episode`.
        visits: The number of earlier visits: to the state and action for a step size, and to the
            state for a policy. With several active features it is the mean of their counts. It is
            `None` if the agent does not count visits.
        active: The number of features that are active at once. For a policy it is 1.
    """

    clock: Clock
    visits: Array | None = None
    active: int = 1


class Schedule(Component, base=True):
    """The base of all schedules: a number that depends on a run's progress.

    For your own, subclass it and write `__call__`. If that reads `progress.visits`, make
    `counts_visits` true as well.

    Examples:
        This step size halves after every 100 episodes.

        >>> import jaxrl_tab as rl
        >>> class Halving(rl.schedules.Schedule):
        ...     start: float = rl.fields.number(0.5, 0)
        ...
        ...     def __call__(self, progress):
        ...         return self.start * 0.5 ** (progress.clock.episode // 100)
        >>> agent = rl.agents.QLearning(alpha=Halving())
    """

    def __call__(self, progress: Progress) -> Array:
        """Compute the schedule's value at one moment of a run.

        Args:
            progress: The counts of steps, episodes and visits so far.

        Returns:
            The value, as a scalar.
        """
        raise NotImplementedError

    @property
    def counts_visits(self) -> bool:
        """Whether the agent must count visits for this schedule. By default it need not."""
        return False

    def __mul__(self, other: Any) -> NoReturn:
        raise TypeError(
            f"{type(self).__name__} is a schedule, not a number. In a linear agent, "
            "`state, alpha = self.visit(state, step)` gives this step's α"
        )

    __rmul__ = __mul__

    def extremes(self) -> tuple[Any, ...]:
        """List the values that bound the schedule, so that a field can check them.

        Returns:
            Numbers that must lie in the range of any field that is given this schedule. By default
            there are none, and nothing is checked.
        """
        return ()


def scheduled(
    default: Any,
    low: float | None = None,
    high: float | None = None,
    *,
    above: float | None = None,
    doc: str = "",
) -> Any:
    """Declare a field that takes a number or a schedule.

    Use it in place of `rl.fields.number` in a component of your own. When the field holds a
    `Schedule`, call that with a `Progress` to get the number.

    Args:
        default: The default, a number or a schedule.
        low: The least value allowed, or `None` for no limit.
        high: The greatest value allowed, or `None` for no limit.
        above: A number that values must exceed, for a lower bound that is itself refused.
        doc: What the field means, for `jaxrl-tab list` and the reference.

    Returns:
        The declaration, to assign to an annotated name in a component's class. It refuses a number
        outside the range, and a schedule whose `extremes` are.
    """
    valid = fields.Range(low, high, above)

    def convert(value: Any) -> Any:
        if not isinstance(value, Schedule):
            return valid(value)
        with explaining(value, "extremes"):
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
    """A number that moves evenly from `start` to `end` over `duration` counts, and then stays.

    Use it to end exploration at a known time.

    Examples:
        >>> import jaxrl_tab as rl
        >>> epsilon = rl.schedules.Linear(start=1.0, end=0.05, duration=200, by="episode")
        >>> agent = rl.agents.QLearning(policy=rl.policies.EpsilonGreedy(epsilon))
    """

    start: float = fields.number(1.0, doc="Value at count 0.")
    end: float = fields.number(0.0, doc="Value from count `duration` on.")
    duration: float = fields.number(1000, above=0, doc="Counts that the change takes.")

    def __call__(self, progress: Progress) -> Array:
        done = jnp.minimum(self.count(progress) / self.duration, 1)
        return (1 - done) * self.start + done * self.end

    def extremes(self) -> tuple[Any, ...]:
        return self.start, self.end


class Exponential(_Decay):
    """A number that decays geometrically from `start` towards `end`.

    After n counts it is `end` + (`start` − `end`) · `rate`ⁿ. As a step size that decays to 0 it has
    a finite sum, so learning may stop short of the answer.
    """

    start: float = fields.number(1.0, doc="Value at count 0.")
    rate: float = fields.number(
        0.999, high=1, above=0, doc="Share of the gap to `end` that each count keeps."
    )
    end: float = fields.number(0.0, doc="Value that it tends to.")

    def __call__(self, progress: Progress) -> Array:
        return self.end + (self.start - self.end) * self.rate ** self.count(progress)

    def extremes(self) -> tuple[Any, ...]:
        return self.start, self.end


class Harmonic(_Decay):
    """A number that decays as a power of the count: by default 1, 1/2, 1/3 and so on.

    After n counts it is `start` · (`scale` / (`scale` + n))^`power`. With a power above 0.5 and at
    most 1, it meets the conditions on step sizes under which stochastic approximation converges.

    References:
        Sutton and Barto (2018), equation 2.7.
    """

    start: float = fields.number(1.0, doc="Value at count 0.")
    scale: float = fields.number(1.0, above=0, doc="Counts that halve it, at power 1.")
    power: float = fields.number(1.0, 0, doc="Exponent of the decay.")

    def __call__(self, progress: Progress) -> Array:
        return self.start * (self.scale / (self.scale + self.count(progress))) ** self.power

    def extremes(self) -> tuple[Any, ...]:
        return (self.start,)


class SampleAverage(Schedule):
    """The step size that makes an estimate the mean of all its targets so far.

    It is 1 / n at the n-th visit, divided by the number of active features. Use it where the
    targets' distribution does not change, as on a stationary bandit or in Monte Carlo prediction.

    References:
        Sutton and Barto (2018), section 2.4.
    """

    def __call__(self, progress: Progress) -> Array:
        return 1 / ((jnp.asarray(progress.visits, float) + 1) * progress.active)

    @property
    def counts_visits(self) -> bool:
        return True


class PerFeature(Schedule):
    """A step size that is divided by the number of active features.

    With tile coding, an update then moves the estimate the share `value` of the way to its target,
    whatever the number of tilings. With dense features, all of them count as active.

    References:
        Sutton and Barto (2018), section 9.6.
    """

    value: float | Schedule = scheduled(0.5, 0, doc="Step size of all active features together.")

    def __call__(self, progress: Progress) -> Array:
        return current(self.value, progress) / progress.active

    @property
    def counts_visits(self) -> bool:
        return counts_visits(self.value)

    def extremes(self) -> tuple[Any, ...]:
        return self.value.extremes() if isinstance(self.value, Schedule) else (self.value,)
