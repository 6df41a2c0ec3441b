import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_tab import policies, schedules
from jaxrl_tab.core.protocols import Clock
from jaxrl_tab.schedules import Progress

CLOCK = Clock(step=jnp.int32(50), episode=jnp.int32(3))


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (schedules.Linear(1, 0, 100), 0.5),
        (schedules.Linear(1, 0.25, 2, by="episode"), 0.25),
        (schedules.Exponential(3, 0.5, 1, by="episode"), 1.25),
        (schedules.Harmonic(by="episode"), 1 / 4),
        (schedules.Harmonic(scale=60, by="visit"), 60 / 69),
        (schedules.SampleAverage(), 1 / 80),
        (schedules.PerFeature(0.5), 1 / 16),
        (schedules.PerFeature(schedules.Linear(1, 0, 100)), 1 / 16),
    ],
)
def test_schedules_by_hand(schedule, expected):
    assert schedule(Progress(CLOCK, jnp.int32(9), active=8)) == pytest.approx(expected)


def probabilities(policy, values, visits):
    situation = policies.Situation(0, jnp.array(values), None, CLOCK, jnp.array(visits))
    return policy.probabilities(situation)


def test_ucb_by_hand():
    # At t = 12 the bounds are 1 + c · 0.4985 and c · 1.5764, equal at c = 0.9277.
    for c, expected in ((0.92, [1, 0]), (0.93, [0, 1])):
        np.testing.assert_array_equal(probabilities(policies.UCB(c), [1.0, 0], [10.0, 1]), expected)


def test_the_exploration_function_believes_an_estimate_after_enough_tries():
    policy = policies.ExplorationFunction(optimistic_value=2, tries=5)
    np.testing.assert_array_equal(probabilities(policy, [1.0, -9, 0], [5.0, 4, 0]), [0, 0.5, 0.5])
    np.testing.assert_array_equal(probabilities(policy, [1.0, -9, 0], [5.0, 5, 5]), [1, 0, 0])
