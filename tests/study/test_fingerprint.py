import functools
import json

import jax
import optax
import pytest

import jaxrl_tab as rl
from jaxrl_tab.core.listing import components
from jaxrl_tab.study.description import Describer, rebuild
from jaxrl_tab.study.fingerprint import fingerprint
from tests.support import random_mdp

SOURCE = """
RATE, LOG = 0.5, []
def helper(x, power=2):
    LOG.append(x)
    return helper(RATE * x**power) if x else 0
class Base:
    limit = 3
    @property
    def size(self):
        return [n + 1 for n in range(4)]
class Mine(Base):
    @staticmethod
    def learn(x):
        return helper(x) + 7
"""


def defined(source):
    namespace = {"__name__": "notebook"}
    exec(source, namespace)
    return namespace


@pytest.mark.parametrize(
    ("old", "new"),
    [("0.5", "0.6"), ("power=2", "power=3"), ("= 3", "= 4"), ("n + 1", "n - 1"), ("+ 7", "+ 8")],
)
def test_any_change_that_the_class_can_reach_shows(old, new):
    assert fingerprint(defined(SOURCE)["Mine"]) != fingerprint(
        defined(SOURCE.replace(old, new))["Mine"]
    )


def test_comments_other_code_and_logs_do_not_show():
    documented = SOURCE.replace("    LOG.app", '    """Words."""\n    # more\n    LOG.app')
    namespace = defined(f"other = 1\n\n{documented}")
    namespace["helper"](0)
    assert fingerprint(namespace["Mine"]) == fingerprint(defined(SOURCE)["Mine"])


@pytest.mark.parametrize(
    "make",
    [
        lambda x: lambda: x,
        lambda x: functools.partial(max, x),
        lambda x: jax.jit(lambda: [x]),
        lambda x: optax.adam(1.0, b1=x),
        lambda x: optax.chain(optax.clip(x), optax.sgd(1.0)),
    ],
)
def test_functions_differ_by_the_values_that_they_close_over(make):
    assert fingerprint(make(0.5)) == fingerprint(make(0.5)) != fingerprint(make(0.6))


@pytest.mark.parametrize(
    "component",
    [
        random_mdp(),
        rl.envs.Grid("S.\n.G", rewards={".": -2, "G": 3}, wind=[0, 1]),
        rl.agents.TDLambda(policy=[0, 1], alpha=rl.schedules.Linear(by="episode")),
        rl.agents.TD(policy=random_mdp),
    ],
)
def test_a_description_rebuilds_the_component(component):
    describer = Describer()
    described = describer(component, "it")
    twin = rebuild(described, "it", describer.homes, describer.arrays.__getitem__)
    assert jax.tree.all(jax.tree.map(lambda a, b: (jax.numpy.array(a) == b).all(), twin, component))


@pytest.mark.parametrize("cls", (components(rl.envs) | components(rl.agents)).values())
def test_every_component_survives_json(cls):
    made = {rl.envs.FiniteMDP: random_mdp, rl.envs.Grid: lambda: rl.envs.Grid("SG")}.get(cls, cls)()
    describer = Describer()
    described = json.loads(json.dumps(describer(made, "it")))
    twin = rebuild(described, "it", describer.homes, describer.arrays.__getitem__)
    assert jax.tree.structure(twin) == jax.tree.structure(made)
    assert Describer()(twin, "it") == described
