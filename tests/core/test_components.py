import inspect
import itertools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab import agents
from jaxrl_tab.agents import TD, MonteCarlo, NStepSarsa, QLearning, SarsaLambda, TDLambda
from jaxrl_tab.agents.linear import LinearAgent
from jaxrl_tab.features import TileCoding
from jaxrl_tab.policies import EpsilonGreedy, Greedy, Uniform
from tests.support import KEY, random_mdp

pytestmark = pytest.mark.quick_compile

CLIFF, CAR = rl.envs.CliffWalking(), rl.envs.MountainCar()


def test_numbers_are_leaves_and_shapes_are_static():
    agent = SarsaLambda(alpha=0.5, lam=0.25, features=TileCoding(4, [2, 3]), trace="replacing")
    assert sorted(jax.tree.leaves(agent)) == [0, 0.1, 0.25, 0.5]
    rebuilt = jax.tree.map(lambda leaf: 8 * leaf, agent)  # out of range, as JAX's placeholders are
    assert (rebuilt.lam, rebuilt.trace, rebuilt.features.tiles) == (2, "replacing", (2, 3))


def test_components_are_frozen_and_copy_their_arrays():
    means = np.zeros(3)
    bandit = rl.envs.Bandit(means=means)
    means[0] = 7
    assert bandit.means[0] == 0
    with pytest.raises(AttributeError):
        bandit.noise = 2


def test_a_component_can_be_built_from_tracers():
    doubled = jax.vmap(lambda epsilon: EpsilonGreedy(epsilon).epsilon * 2)(jnp.array([0.1, 0.2]))
    np.testing.assert_allclose(doubled, [0.2, 0.4])


class WithLambda(LinearAgent):
    has_trace = True

    lam: float = rl.fields.number(0.9, 0, 1)
    trace: str = "accumulating"


@pytest.mark.parametrize("bases", [*itertools.permutations([WithLambda, agents.LinearPrediction])])
def test_the_order_of_bases_does_not_matter(bases):
    cls = type("Mine", bases, {})
    assert isinstance(cls().policy, Uniform)
    assert inspect.signature(cls).parameters.keys() == inspect.signature(TDLambda).parameters.keys()
    with pytest.raises(rl.ConfigError, match="policy: must be a FixedPolicy"):
        cls(policy=Greedy())
    state = jax.eval_shape(lambda agent: agent.init(CLIFF, KEY), cls(optimizer="adam"))
    assert isinstance(state.weights.weights, rl.weights.OptimizedWeights)


def test_a_default_may_be_an_array_or_a_list():
    class Mine(rl.Environment):
        means: np.ndarray = rl.fields.array(np.zeros(3))
        costs: np.ndarray = rl.fields.array([1, 2])
        sizes: tuple = rl.fields.static([4, 5])
        plain: jax.Array = jnp.ones(2)
        needed: float = rl.fields.number()

    class Heir(Mine):
        extra = rl.fields.array(jnp.ones(1))

    Heir(needed=1).means[0] = 7
    for made in (Mine(needed=1), Heir(needed=1)):
        found = made.means, made.costs, made.sizes, made.plain
        assert [np.asarray(x).tolist() for x in found] == [[0, 0, 0], [1, 2], [4, 5], [1, 1]]
    assert Heir(needed=1, extra=[2]).extra == [2]


def test_a_plain_assignment_changes_a_default():
    class Brief:
        max_episode_steps = 5

    class Mine(Brief, rl.envs.CliffWalking):
        gamma = 0.5

    assert (Mine().gamma, Mine().max_episode_steps, Mine(gamma=1).gamma) == (0.5, 5, 1)
    with pytest.raises(rl.ConfigError, match=r"gamma: .*at most 1"):
        Mine(gamma=2)


def run(env, agent, **options):
    return rl.run(env, agent, KEY, **{"steps": 10} | options)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: EpsilonGreedy(1.5), "EpsilonGreedy.epsilon: .*at most 1; got 1.5"),
        (lambda: EpsilonGreedy(rl.sweep([0.1, 1.5])), "epsilon: .*got 1.5"),
        (lambda: EpsilonGreedy(rl.schedules.Linear(2, 0)), "epsilon: .*got 2"),
        (lambda: QLearning(alpah=0.1), "'alpah'. Did you mean 'alpha'"),
        (lambda: QLearning(alpha=float("nan")), "alpha: .*got nan"),
        (lambda: QLearning(epsilon=0.1), "'epsilon'.*belongs to a policy"),
        (lambda: rl.envs.Grid("lava.txt"), "map: .*a file's name"),
        (lambda: QLearning(alpha=True), "alpha: .*got True"),
        (lambda: QLearning(alpha=[0.1, 0.2]), r"alpha: .*write sweep"),
        (lambda: QLearning(policy=Greedy), r"policy: .*write Greedy\(\)"),
        (lambda: TD(policy=Greedy()), "policy: must be a FixedPolicy"),
        (lambda: type("Mine", (TD,), {"kappa": 0.5})(kappa=1), "write `kappa: float = 0.5`"),
        (lambda: SarsaLambda(trace="replace"), "trace: .*Did you mean 'replacing'"),
        (lambda: TileCoding(tilings=2.5), "tilings: must be a whole number"),
        (lambda: NStepSarsa(n=9, window=8), "n: must be at most window"),
        (lambda: MonteCarlo(alpha=0.1, behavior=Uniform()), "sampling: 'weighted'"),
        (lambda: rl.envs.Grid(), "Grid.map: is required"),
        (
            lambda: run(CAR, QLearning()),
            "features: a table needs discrete states, and MountainCar has continuous",
        ),
        (lambda: run(CAR, rl.agents.ActiveADP()), "ActiveADP needs discrete states"),
        (lambda: run(CAR, TD(features=TileCoding(8, [4, 4, 4]))), "tiles: needs one number or 2"),
        (lambda: run(CAR, TD(features=TileCoding(64, 4000))), "tiles: .*the limit is"),
        (lambda: run(CAR, TD(features=TileCoding()), metrics=["regret"]), "no finite model"),
        (lambda: run(CLIFF, TD(), metrics=["value_eror"]), "Did you mean 'value_error'"),
        (lambda: run(CLIFF, TD(), metrics=["policy_loss"]), "policy_loss: needs action values"),
        (lambda: run(CLIFF, TD(), metrics=[lambda *_: 0]), "metrics: '<lambda>' is no name"),
        (lambda: run(CLIFF, TD(), episodes=3), "steps, episodes: give exactly one"),
        (lambda: run(CLIFF, TD(), bins=11), "bins: .*at most 10"),
        (lambda: run(CLIFF, TD(), steps=2**31), "steps: must be within"),
        (lambda: run(CLIFF, TD(alpha=rl.sweep([0.1]))), "needs a Study"),
        (lambda: run(CLIFF, TD(policy=np.zeros(5))), r"table: must have shape \(48, 4\)"),
        (lambda: run(CLIFF, TD(policy=np.full(48, 4))), "table: state 0 is not a distribution"),
        (lambda: run(random_mdp(), TD(policy=np.full((6, 3), 1 / 3))), "takes an illegal action"),
        (lambda: run(CLIFF, TD(behavior=np.zeros(48))), "behavior: never takes action 1"),
        (lambda: run(CLIFF, TD(policy=lambda state: state // 5)), "function: state 20 is not"),
        (lambda: run(CLIFF, TD(policy=lambda _: np.ones(2) / 2)), "function: .*4 probabilities"),
        (
            lambda: run(CAR, TD(features=TileCoding(), policy=lambda x: jax.numpy.sign(x[1]))),
            "function: .*the 3 actions",
        ),
        (
            lambda: run(CLIFF, rl.agents.MonteCarloControl(behavior=np.zeros(48))),
            "behavior: never takes action 1",
        ),
        (
            lambda: run(rl.envs.CatAndMouse(), QLearning(), metrics={"eaten": lambda *_: 0.0}),
            "'eaten' is already taken",
        ),
        (lambda: run(rl.envs.Bandit(), TD(), steps=None, episodes=3), "max_episode_steps: must be"),
        (lambda: run(rl.envs.Bandit(), MonteCarlo()), "max_episode_steps: .*when an episode ends"),
        (lambda: rl.run(CLIFF, TD(), 0, steps=3), "key: must be a JAX key"),
    ],
)
def test_bad_input_names_the_field(build, message):
    with pytest.raises(rl.ConfigError, match=message):
        build()


def test_importing_is_light():
    program = """
import sys, jaxrl_tab as rl, jax
settings = dict(jax.config.values)
rl.agents, rl.envs, rl.planning, rl.run, rl.Study, rl.load
assert settings == dict(jax.config.values)
assert not {"xarray", "matplotlib", "distributed"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 3)  # refused once a backend has started
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
