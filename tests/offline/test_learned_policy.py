"""`rl.learned_policy` chooses from the values that the agent had."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import jaxrl_tab as rl
from jaxrl_tab.agents import ActorCritic, GPSarsa, QLearning
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.loop.interaction import Interaction
from jaxrl_tab.loop.task import Task
from jaxrl_tab.policies import UCB, EpsilonGreedy, Softmax, Uniform
from tests.support import KEY, random_mdp

pytestmark = pytest.mark.quick_compile(fused=True)

ENV, CAR = random_mdp(), rl.envs.MountainCar()
WEIGHTS = np.float32([[0, 1, 2], [0, 3, 1], [2, 0, 2], [5, 1, 1], [0, -1, 0], [1, 4, 0]])


class Tilted(rl.envs.MountainCar):
    """Each run draws a number, which features may read."""

    tilt: float = 0.0

    def draw(self, key):
        return self.unchecked(tilt=jax.random.uniform(key))


class Projection(rl.features.Features):
    """Random features of a continuous observation, drawn as a matrix and a scalar."""

    def size(self, env):
        return 4

    def draw(self, env, key):
        numbers = jax.random.uniform(key, (3, 4)) - 0.5
        return numbers[:2], numbers[2, 0]

    def encode(self, env, observation, drawn=None):
        return rl.features.Active(vector=observation @ drawn[0] + drawn[1] + env.tilt)


class Negated(QLearning):
    def values(self, env, state, observation):
        return -super().values(env, state, observation)


def labelled(table, **coords):
    return xr.DataArray(table, coords, ("feature", "action"))


def test_ties_are_shared_among_legal_actions():
    def tabulated(agent, *policy):
        return jax.jit(lambda p: p.tabulate(ENV))(rl.learned_policy(ENV, agent, WEIGHTS, *policy))

    def shares(odds):
        return odds / odds.sum(1, keepdims=True)

    allowed = np.where(ENV.legal, WEIGHTS, -np.inf)
    greedy = shares(allowed == allowed.max(1, keepdims=True))
    assert (greedy == 0.5).any()
    assert (allowed.max(1) < WEIGHTS.max(1)).any()
    np.testing.assert_allclose(tabulated(QLearning()), greedy)
    exploring = 0.7 * greedy + 0.3 * shares(ENV.legal)
    np.testing.assert_allclose(tabulated(QLearning(), EpsilonGreedy(0.3)), exploring, rtol=1e-6)
    np.testing.assert_allclose(tabulated(ActorCritic(), Softmax()), shares(np.exp(allowed)), 1e-6)


def test_padding_is_dropped_whatever_the_order_of_the_dimensions():
    padded = labelled(np.pad(WEIGHTS, ((0, 2), (0, 1)), constant_values=np.nan))
    np.testing.assert_array_equal(rl.learned_policy(ENV, QLearning(), padded.T).weights, WEIGHTS)


def test_drawn_features_come_from_the_run_its_key_or_its_seed():
    agent, key = QLearning(features=rl.features.RandomMatrix(4, 2)), jax.random.key(7)
    run = rl.run(ENV, agent, key, steps=50, bins=1)
    weights = np.asarray(agent.weights(run.agent_state))
    for policy in (
        rl.learned_policy(ENV, agent, run),
        rl.learned_policy(ENV, agent, weights, key=key),
        rl.learned_policy(ENV, agent, labelled(weights, seed=7)),
    ):
        expected = np.asarray(run.agent_state.drawn) @ weights
        np.testing.assert_allclose(policy.weights, expected, atol=1e-6)
    with pytest.raises(rl.ConfigError, match="key: is required"):
        rl.learned_policy(ENV, agent, weights)


def test_an_agent_with_its_own_values_needs_its_run():
    state = rl.agents.LinearState(rl.weights.Weights(WEIGHTS))
    run = rl.Run({}, state, None)
    table = jax.jit(lambda: rl.learned_policy(ENV, Negated(), run).weights)()
    np.testing.assert_array_equal(table, -WEIGHTS)
    with pytest.raises(rl.ConfigError, match="give the Run"):
        rl.learned_policy(ENV, Negated(), WEIGHTS)


def test_a_stored_study_follows_it_on_continuous_observations(tmp_path):
    weights = np.random.default_rng(0).normal(size=(4, 3))
    choice = Softmax(rl.sweep([1.0, 2.0]))
    env, learner = Tilted(), QLearning(features=Projection())
    policy = rl.learned_policy(env, learner, weights, choice, key=KEY)
    agent = rl.agents.TD(features=rl.features.Polynomial(1), policy=policy)
    rl.Study(CAR, agent, seeds=1, steps=20, bins=1, engine="fused").run(tmp_path, progress=False)

    steps = rl.load(tmp_path).replay(temperature=2.0, seed=0)
    run = Interaction(Task(env, learner, Budget()), KEY)
    matrix, offset, tilt = map(np.asarray, (*run.first_agent_state().drawn, run.env.tilt))
    odds = np.exp((steps.observation.values @ matrix + offset + tilt) @ weights / 2)
    expected = odds[np.arange(20), steps.action.values] / odds.sum(1)
    np.testing.assert_allclose(steps.probability, expected, rtol=1e-5)


def test_weights_may_be_traced():
    agent = QLearning(features=rl.features.Polynomial(1, coupled=False))

    def chances(weights):  # the features are 1, position and velocity, here (1, 0, 1)
        policy = rl.learned_policy(CAR, agent, weights)
        return policy.at(jnp.array([-1.2, 0.07]), jnp.ones(3, bool))

    weights = np.array([[0.0, 1, 0], [9, 0, 0], [0, 0, 2]])
    both = jax.jit(jax.vmap(chances))(np.stack([weights, -weights]))
    assert both.tolist() == [[0, 0, 1], [1, 0, 0]]


DECAYING = EpsilonGreedy(rl.schedules.Harmonic(by="episode"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((ENV, rl.agents.TD(), WEIGHTS[:, 0]), "agent: TD learns the state values"),
        ((CAR, GPSarsa(), WEIGHTS), "agent: the values of GPSarsa are not linear"),
        ((ENV, QLearning(rl.sweep([0.1])), WEIGHTS), "agent: must be one setting"),
        ((ENV, QLearning(), WEIGHTS.T), r"learned: .* shape \(6, 3\) here; got \(3, 6\)"),
        ((ENV, QLearning(), labelled(WEIGHTS).expand_dims(seed=2)), "holds runs along seed"),
        ((ENV, QLearning(), np.where(np.eye(6, 3), np.nan, 0)), "learned: .* diverged"),
        ((ENV, QLearning(), np.full((6, 3), np.nan)), "learned: .* unfinished"),
        ((ENV, QLearning(), np.where(np.arange(6)[:, None] < 4, WEIGHTS, np.nan)), r"got \(4, 3"),
        ((ENV, QLearning(), rl.agents.LinearState(WEIGHTS)), "learned: must be a Run or an"),
        ((ENV, QLearning(), WEIGHTS, UCB()), "policy: UCB needs visit counts"),
        ((ENV, QLearning(), WEIGHTS, DECAYING), "policy: EpsilonGreedy has a schedule"),
        ((ENV, QLearning(), WEIGHTS, Uniform()), "policy: Uniform does not look at"),
    ],
)
def test_what_gives_no_fixed_policy_is_refused(arguments, message):
    with pytest.raises(rl.ConfigError, match=message):
        rl.learned_policy(*arguments)


def test_another_environment_must_have_the_same_states_and_actions():
    policy = rl.learned_policy(ENV, QLearning(), WEIGHTS)
    with pytest.raises(rl.ConfigError, match="6 states and 3 actions, but MountainCar has 2 dim"):
        rl.collect(CAR, policy, KEY, steps=1)
