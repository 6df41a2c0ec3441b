"""The shape that every built-in agent keeps to, so that each can be read in one place."""

import inspect

import jax
import pytest

import jaxrl_tab as rl
from jaxrl_tab.checking.trial_runs import _small_continuous_task
from jaxrl_tab.core.component import settable
from jaxrl_tab.core.listing import components
from tests.support import KEY, random_mdp

AGENTS = components(rl.agents)
STEP_SIZE_INSIDE_THE_TRACE = {"TrueOnlineTD", "TrueOnlineSarsa"}


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_has_one_short_line_of_bases_and_a_documented_state(name):
    cls = AGENTS[name]
    *line, _ = cls.__mro__
    assert len(line) <= 5
    assert all(len(each.__bases__) == 1 for each in line)
    assert all(base.is_base for base in line[1:])

    fields = settable(cls)
    assert ("optimizer" in fields) == ("alpha" in fields and name not in STEP_SIZE_INSIDE_THE_TRACE)

    env = random_mdp() if rl.Discrete in cls.action_spaces else _small_continuous_task()
    state = type(jax.eval_shape(lambda: cls().init(env, KEY)))
    if state.__module__.startswith("jaxrl_tab.agents"):
        assert all(f"\n    {field}: " in inspect.getdoc(state) for field in state._fields)
    assert "extra" not in state._fields
    assert "References:" in cls.__doc__
