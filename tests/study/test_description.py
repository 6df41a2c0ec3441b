import dataclasses
import functools
import json
from typing import NamedTuple

import jax
import optax
import pytest

import jaxrl_tab as rl
from jaxrl_tab.core.listing import components
from jaxrl_tab.store.description import Describer, Rebuilder
from tests.support import random_mdp


class Pair(NamedTuple):
    first: object
    second: object = 0


@dataclasses.dataclass(frozen=True)
class Config:
    rate: float


def rebuilt(described, describer):
    return Rebuilder(describer.modules, describer.arrays.__getitem__, {})(described, "it")


@pytest.mark.parametrize(
    "make",
    [
        lambda x: functools.partial(optax.adam, b1=x),
        lambda x: Pair(jax.numpy.full(3, x)),
        lambda x: [jax.numpy.zeros(2), Pair(x)],
        lambda x: jax.random.key(int(10 * x)),
        Config,
    ],
)
def test_objects_differ_by_the_data_that_they_hold(make):
    first, same, other = (Describer()(make(x), "it") for x in (0.5, 0.5, 0.6))
    assert first == same != other


def test_functions_that_read_alike_are_told_apart():
    describer, functions = Describer(), [lambda: 1, lambda: 2]
    first, second, again = (describer(functions[n], "it") for n in (0, 1, 0))
    assert first == again != second


def test_an_instance_is_not_rebuilt_as_its_class():
    describer = Describer()
    with pytest.raises(rl.ConfigError, match="partial is not what the study ran with"):
        rebuilt(describer(functools.partial(max, 1), "it"), describer)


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
    twin = rebuilt(described, describer)
    assert jax.tree.all(jax.tree.map(lambda a, b: (jax.numpy.array(a) == b).all(), twin, component))


@pytest.mark.parametrize("cls", (components(rl.envs) | components(rl.agents)).values())
def test_every_component_survives_json(cls):
    made = {
        rl.envs.FiniteMDP: random_mdp,
        rl.envs.Grid: lambda: rl.envs.Grid("SG"),
        rl.envs.Switching: lambda: rl.envs.Switching([random_mdp(), random_mdp()], at=[5]),
        rl.envs.DataBandit: lambda: rl.envs.DataBandit([[0.5], [1.0]], labels=[2, 0]),
    }.get(cls, cls)()
    describer = Describer()
    described = json.loads(json.dumps(describer(made, "it")))
    twin = rebuilt(described, describer)
    assert jax.tree.structure(twin) == jax.tree.structure(made)
    assert Describer()(twin, "it") == described
