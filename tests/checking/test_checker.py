"""The checker passes sound components, and names the fault in each unsound one."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.checking.pairing import check_pairing, checking_once
from jaxrl_tab.checking.trial_runs import check
from jaxrl_tab.core.protocols import Decision
from jaxrl_tab.features import Active
from tests.own_components import ClippedTD, Drift, Position, Waves, weight_norm
from tests.support import KEY

pytestmark = pytest.mark.quick_compile

X = np.zeros(1, np.float32)


def altered(base, **members):
    return type("Mine", (base,), members)()


def stepping(function):
    return altered(Drift, step=lambda self, key, state, action: function(self, state))


def encoding(function):
    return altered(Waves, encode=lambda self, env, observation, drawn=None: function(observation))


def test_sound_components_pass():
    check(weight_norm, Drift(), ClippedTD(features=Waves()))
    check(rl.envs.Boyan())
    check(rl.agents.ThompsonSampling(), rl.envs.Bandit())  # its actions' chances are unknown


@pytest.mark.parametrize(
    ("component", "message"),
    [
        (Drift, r"needs an instance: write Drift\(\)"),
        ("Drift", "must be an Environment, an Agent"),
        (Drift(noise=rl.sweep([0, 1])), "no sweep"),
        (weight_norm, "agent: is needed"),
        (altered(rl.Environment), "Mine.observation_space: is not written"),
        (altered(Drift, __annotations__={"tag": object}, tag="a"), "Mine.tag: holds a str"),
        (altered(Drift, num_actions=property(lambda self: self.noise)), "static fields alone"),
        (altered(Drift, reset=lambda self, key: X), r"reset: must return \(observation, state\)"),
        (altered(Drift, reset=lambda self, key: (X[0], X)), r"must be an array of shape \[1\]"),
        (stepping(lambda env, s: (X, s, 0.0, False, {})), r"Mine.step: must return \("),
        (
            stepping(lambda env, s: (X, s, 1 if env.noise else 0, False)),
            "step: uses a traced value",
        ),
        (stepping(lambda env, s: (X, s, np.random.rand(), False)), "step: differs from one call"),
        (stepping(lambda env, s: (np.random.rand(1), s, 0, False)), "step: differs from one call"),
        (stepping(lambda env, s: (X, Position(0), 0, False)), r"state.x must keep its type"),
        (stepping(lambda env, s: (X, s, 0, s.x > 1)), r"terminated must be a scalar.*bool\[1\]"),
        (stepping(lambda env, s: s.y), "Mine.step: raised AttributeError"),
        (
            altered(rl.agents.QLearning, learn=lambda self, *_: self.alpha * 2.0),
            "is a schedule.*visit",
        ),
        (stepping(lambda env, s: (X + 2, s, 0, False)), r"outside Box.*got \[2.0\]"),
        (encoding(lambda at: jnp.ones(40)), r"encode: must return Active\(indices"),
        (encoding(lambda at: Active(vector=jnp.ones(4))), r"must be an array of shape \[40\]"),
        (encoding(lambda at: Active(jnp.stack([at, at * 0]))), "indices must be distinct"),
        (altered(rl.agents.LinearControl), "Mine.learn: is not written"),
        (altered(rl.agents.TD, learn=lambda *args: None), "the state must keep its structure"),
        (altered(rl.agents.TD, act=lambda *args: 0), "act: must return a Decision"),
        (
            altered(rl.agents.TD, act=lambda *args: Decision(0, 1.0), learn=lambda *args: args[2]),
            "act: must choose among env.legal_actions",
        ),
    ],
)
def test_faults(component, message):
    with pytest.raises(rl.ConfigError, match=message):
        check(component)


class Halves(rl.policies.Policy):
    def probabilities(self, situation):
        return situation.values / 2 if situation.values[0] else situation.values


class Idle(rl.Agent):
    def init(self, env, key):
        return jnp.zeros(1)

    def act(self, env, state, key, observation, clock):
        return Decision(0, 1.0)

    def learn(self, env, state, key, step):
        return state


def unchanged(self, env, state, key, step):
    return state


def untraced(self, env, state, key, clock):
    return state._replace(weights=rl.weights.Weights(state.weights.table))


def sized(self, env, key):
    return jnp.zeros(self.size)


def actionless(self, env, state, key, step):
    return state._replace(weights=state.weights.add(step.memo.active, 0, step.memo.value()))


WALK, TD, WEIGHED = rl.envs.RandomWalk(), rl.agents.TD(), {"weights": lambda self, state: state}


@pytest.mark.parametrize(
    ("env", "agent", "message"),
    [
        (WALK, Idle(), "^Idle.weights: is not written"),
        (WALK, altered(Idle, weights=lambda *_: None), "Mine.weights: must return arrays"),
        (WALK, altered(Idle, diagnostics=lambda *_: 0.0, **WEIGHED), "diagnostics: must give a"),
        (WALK, altered(rl.agents.Sarsa, learn=unchanged), "^Mine.learn: is never called.*Sarsa"),
        (WALK, altered(Idle, begin_episode=lambda *_: (), **WEIGHED), "begin_episode: the state"),
        (WALK, altered(rl.agents.TDLambda, has_trace=False), "learn_and_act: .*set has_trace"),
        (WALK, altered(rl.agents.TDLambda, begin_episode=untraced), "state.weights was a Dense"),
        (
            WALK,
            altered(Idle, __annotations__={"size": float}, size=1.0, init=sized),
            "field static",
        ),
        (rl.envs.Maze(), altered(rl.agents.QLearning, learn=actionless), "value: needs an action"),
        (WALK, rl.agents.QLearning(policy=Halves()), "act: Halves.probabilities: uses a traced"),
        (WALK, rl.agents.TD(policy=lambda state: 0 if state else 1), "TD.check: uses a traced"),
        (altered(rl.envs.Boyan, step=lambda *_: 0), TD, "^Mine.step: is never called"),
        (altered(rl.Environment), TD, "Mine.observation_space: is not written"),
        (altered(Drift, __annotations__={"tag": object}, tag="a"), TD, "Mine.tag: holds a str"),
        (stepping(lambda env, s: (X, s, np.random.rand(), False)), TD, "differs from one call"),
    ],
)
def test_a_study_and_a_run_name_a_fault_as_the_checker_does(env, agent, message):
    with pytest.raises(rl.ConfigError, match=message):
        rl.Study(env, agent, steps=5)
    with pytest.raises(rl.ConfigError, match=message):
        rl.run(env, agent, KEY, steps=5)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda env, agent, state: [state], "mine.at_bin_end: .* a number or an array; got a list"),
        (lambda env, agent, state: agent.values(env, state, 0), "Mine.values: is not written"),
    ],
)
def test_a_study_names_a_fault_in_a_metric(metric, message):
    with pytest.raises(rl.ConfigError, match=message):
        rl.Study(WALK, altered(Idle, **WEIGHED), steps=5, metrics={"mine": metric}).plan()


def failing(*_):
    raise KeyError("lost")


def solved_by(solve):
    return rl.Metric("mine", lambda *_: 0.0, solve=solve)


@pytest.mark.parametrize(
    ("env_members", "agent_members", "metric", "message"),
    [
        ({"events": property(failing)}, {}, [], "Mine.events: raised KeyError"),
        ({"events": None}, {}, [], "Mine.events: must be a dict"),
        ({"model": failing}, {}, "regret", "Mine.model: raised KeyError"),
        ({"model": lambda _: X}, {}, "regret", "Mine.model: must return a Model"),
        ({"step_cost": None}, {}, [], "Mine.step_cost: must be a number"),
        ({}, {"step_cost": failing}, [], "Mine.step_cost: raised KeyError"),
        ({}, {"predicts": "yes"}, [], "Mine.predicts: must be True or False"),
        ({}, {"predicts": True}, "value_error", "Mine.target_policy: is not written"),
        ({}, {}, solved_by(failing), "mine.solve: raised KeyError"),
        ({}, {}, solved_by(lambda *_: "x"), "mine: solve must give numbers or arrays; got a str"),
    ],
)
def test_a_study_names_a_fault_outside_the_steps(env_members, agent_members, metric, message):
    env = altered(Coin, step=lambda *_: (0, 0, 0.0, False), **env_members) if env_members else WALK
    agent = altered(Idle, **WEIGHED, **agent_members)
    with pytest.raises(rl.ConfigError, match=message):
        rl.Study(env, agent, steps=5, metrics=metric).plan()


def test_an_agent_names_a_fault_in_its_schedule():
    with pytest.raises(rl.ConfigError, match=r"TD.alpha: Mine.extremes: raised KeyError"):
        rl.agents.TD(alpha=altered(rl.schedules.Harmonic, extremes=failing))


def test_a_learn_that_is_never_called_is_refused_without_jit_too():
    with jax.disable_jit(), pytest.raises(rl.ConfigError, match=r"Mine\.learn: is never called"):
        rl.run(WALK, altered(rl.agents.Sarsa, learn=unchanged), KEY, steps=5)


def in_a_step(read):
    return altered(Coin, step=lambda self, key, state, action: (0, 0, read(), False)), TD


def in_a_jitted_helper(read):
    return in_a_step(jax.jit(read))


def in_an_agent(read):
    return WALK, altered(Idle, diagnostics=lambda *_: {"read": read()}, **WEIGHED)


def in_a_rule(read):
    return WALK, rl.agents.TD(policy=lambda state: read())


class Coin(rl.Environment):
    observation_space, num_actions = rl.Discrete(1), 1

    def reset(self, key):
        return 0, 0


@pytest.mark.parametrize(
    ("place", "broken", "message"),
    [
        (in_a_step, np.random.rand, "step: differs from one call"),
        (in_a_jitted_helper, lambda: np.zeros(2), "step: the reward must be a scalar"),
        (in_an_agent, lambda: 1 / 0, "diagnostics: raised ZeroDivisionError"),
        (in_a_rule, lambda: 7, "Rule.function: state 1 is not a distribution"),
    ],
)
def test_a_check_follows_edits_to_what_the_code_reads(place, broken, message):
    helpers = {}
    env, agent = place(lambda: helpers["read"]())
    for _ in range(2):
        helpers["read"] = broken
        with pytest.raises(rl.ConfigError, match=message):
            rl.run(env, agent, KEY, steps=5)
        helpers["read"] = lambda: 0
        rl.Study(env, agent, steps=5, metrics=[])


def test_a_study_checks_its_code_once_when_made_and_again_when_run():
    rewards, calls = [0.0], []
    env, agent = in_a_step(lambda: calls.append(None) or rewards[-1])
    study = rl.Study(env.replace(gamma=rl.sweep([0.5, 0.6, 0.7])), agent, steps=5)
    assert len(calls) == 2
    rewards.append(np.zeros(2))
    with pytest.raises(rl.ConfigError, match="step: the reward must be a scalar"):
        study.run()


def test_components_of_one_structure_can_share_a_check():
    calls = []
    env, agent = in_a_step(lambda: calls.append(None) or 0)
    with checking_once():
        for gamma in (0.5, 0.6, 0.7):
            check_pairing(env.replace(gamma=gamma), agent)
    assert len(calls) == 2


def test_learn_and_act_may_call_learn():
    class Ahead(Idle):
        def learn_and_act(self, env, state, key, step):
            return self.learn(env, state, key, step), Decision(0, 1.0)

    rl.Study(WALK, altered(Ahead, learn=unchanged, **WEIGHED), steps=5)


def test_a_step_that_its_model_rules_out():
    def step(self, key, state, action):
        return state, state, -3.0, False

    with pytest.raises(rl.ConfigError, match=r"model\(\) rules out .*\[12.0, 0.0, -3.0, 12.0\]"):
        check(
            altered(rl.envs.Boyan, step=step, prepare=lambda self: self, reset=lambda *_: (12, 12))
        )


def test_a_metric_must_be_a_number_or_an_array():
    check(lambda env, agent, state: agent.weights(state), agent=rl.agents.TD())
    with pytest.raises(rl.ConfigError, match="must be a number or an array; got a dict"):
        check(lambda env, agent, state: {"all": agent.weights(state)}, agent=rl.agents.TD())


def test_an_error_names_the_line_of_the_users_method():
    class Indexing(rl.agents.QLearning):
        def learn(self, env, state, key, step):
            return state.weights[step.observation]

    line = Indexing.learn.__code__.co_firstlineno + 1
    with pytest.raises(rl.ConfigError, match=rf"`\.table`.*\(test_checker\.py, line {line}\)"):
        check(Indexing())
