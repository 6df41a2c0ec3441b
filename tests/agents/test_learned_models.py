"""Agents that plan with a learned model, against plain NumPy, and the mazes that change."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_tab as rl
from jaxrl_tab import agents
from jaxrl_tab.agents.learned_model import LearnedModel
from jaxrl_tab.core.protocols import Clock, Transition
from tests.support import KEY, random_mdp

pytestmark = [pytest.mark.quick_compile, pytest.mark.usefixtures("unedited_code")]

STATES, GAMMA = 7, 0.9
ENV = random_mdp(states=STATES, gamma=GAMMA)  # of which the agents use only the legal actions


def learner(agent, env=ENV):
    """A function that feeds `agent` one transition, and its first state."""

    @jax.jit
    def learn(state, time, s, a, r, s2, g):
        key, clock = jax.random.fold_in(KEY, time), Clock(time, 0)
        memo = agent.act(env, state, key, s, clock).memo
        step = Transition(s, a, r, s2, g, g == 0, False, 1, clock, memo)
        return agent.learn(env, state, key, step)

    return learn, jax.jit(lambda: agent.init(env, KEY))()


def transitions(count):
    """Outcomes at random, so that a pair's successor keeps changing."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        s, s2 = rng.integers(STATES, size=2)
        a, g = rng.choice(np.flatnonzero(ENV.legal[s])), rng.choice([0, GAMMA], p=[0.1, 0.9])
        yield s, a, rng.normal(), s2, g


def error(q, s, a, r, s2, g):
    return r + g * q[s2][ENV.legal[s2]].max() - q[s, a]


def test_dyna_q_plus_replays_legal_actions_with_a_bonus():
    agent, q, model = agents.DynaQPlus(0.3, planning_steps=4, kappa=0.05), np.zeros((STATES, 3)), {}
    (learn, state), untried_replays = learner(agent), 0
    draw = jax.jit(lambda time: jax.random.bits(jax.random.fold_in(KEY, time), (4,), jnp.uint32))
    for time, (s, a, r, s2, g) in enumerate(transitions(80)):
        q[s, a] += 0.3 * error(q, s, a, r, s2, g)
        for action in np.flatnonzero(ENV.legal[s]):
            model.setdefault((s, action), (0, s, GAMMA, 0))
        model[s, a] = r, s2, g, time
        for place in np.asarray(draw(time)) % len(model):
            pair, (reward, *outcome, last_tried) = list(model.items())[place]
            q[pair] += 0.3 * error(q, *pair, reward + 0.05 * np.sqrt(time - last_tried), *outcome)
            untried_replays += reward == 0
        state = learn(state, time, s, a, r, s2, g)
        assert_allclose(agent.weights(state), q, atol=1e-5)
    assert untried_replays > 10
    assert not ENV.legal.all()


@pytest.fixture(scope="module")
def sweeping():
    return learner(agents.PrioritizedSweeping(0.5, planning_steps=4, theta=0.4))


def test_prioritized_sweeping_follows_a_model_that_changes(sweeping):
    (learn, state), q, model, queue, made = sweeping, np.zeros((STATES, 3)), {}, {}, []

    def offer(pair):
        if (size := abs(error(q, *pair, *model[pair]))) > 0.4:
            queue[pair] = max(size, queue.get(pair, 0))

    for time, (s, a, *outcome) in enumerate(transitions(300)):
        model[s, a] = outcome
        offer((s, a))
        made.append(0)
        while queue and made[-1] < 4:
            del queue[top := max(sorted(queue), key=queue.get)]
            q[top] += 0.5 * error(q, *top, *model[top])
            made[-1] += 1
            for pair in (pair for pair, (_, s2, _) in model.items() if s2 == top[0]):
                offer(pair)
        state = learn(state, time, s, a, *outcome)
        assert_allclose(state.weights.table, q, atol=1e-5)
    assert state.updates == sum(made)
    assert set(made) == {0, 1, 2, 3, 4}


def test_prioritized_sweeping_hides_no_nan_and_its_count_does_not_wrap(sweeping):
    (learn, state), (s, a, _, s2, g) = sweeping, next(transitions(1))
    state = learn(state._replace(updates=np.int32(2**31 - 1)), 0, s, a, np.nan, s2, g)
    assert np.isnan(np.asarray(state.weights.table)[s, a])
    assert state.updates == 2**31 - 1


def test_adp_with_too_few_successors_gives_nan_only_when_one_finds_no_room():
    agent, (s, a, r, _, _) = agents.ActiveADP(sweeps=1, successors=2), next(transitions(1))
    learn, state = learner(agent)
    for s2, g in ((0, GAMMA), (1, GAMMA), (0, GAMMA), (2, 0)):
        state = learn(state, 0, s, a, r, s2, np.float64(g))
    assert np.isfinite(np.asarray(state.values)).all()
    assert np.isnan(np.asarray(learn(state, 0, s, a, r, 2, np.float64(GAMMA)).values)[a, s])


@pytest.mark.parametrize("is_dense", [False, True])
def test_both_forms_of_a_counted_model_back_up_the_mean_outcome(is_dense):
    s, a, r, s2, g = map(np.array, zip(*transitions(100), strict=True))
    values, (sums, tries) = np.linspace(-1, 2, STATES), np.zeros((2, 3, STATES))
    np.add.at(sums, (a, s), r + g * values[s2])
    np.add.at(tries, (a, s), 1)

    @jax.jit
    def backed_up():
        steps = Transition(s, a, r, s2, g, g == 0, *[None] * 4)
        model = LearnedModel.empty(STATES, 3, STATES, is_dense)
        model, _ = jax.lax.scan(lambda m, step: (m.observe(step, step.action), None), model, steps)
        return model.backup(jnp.asarray(values), GAMMA)

    assert_allclose(backed_up(), sums / tries.clip(1), atol=1e-5)


class Unmodelled(rl.Environment):
    observation_space, num_actions = rl.Discrete(4900), 4


def test_the_size_of_adps_model_follows_the_successors():
    def shape(agent, env):
        model = jax.eval_shape(lambda: agent.init(env, KEY)).model
        return model.times_seen.shape, model.next_state is None

    assert shape(agents.ActiveADP(), ENV) == ((STATES, 3, STATES), True)
    assert shape(agents.ActiveADP(successors=3), Unmodelled()) == ((3, 4, 4900), False)
    assert shape(agents.PassiveADP(successors=3), Unmodelled()) == ((12, 1, 4900), False)
    with pytest.raises(rl.ConfigError, match="give `successors`"):
        agents.ActiveADP().check(Unmodelled())


@pytest.mark.parametrize("cls", [agents.DynaQPlus, agents.PrioritizedSweeping])
def test_refusals(cls):
    with pytest.raises(rl.ConfigError, match="cannot count visits"):
        cls(rl.schedules.SampleAverage())
    with pytest.raises(rl.ConfigError, match=f"{cls.__name__} needs discrete states"):
        cls().check(rl.envs.MountainCar())


@pytest.mark.parametrize(
    ("cls", "change", "lengths"),
    [(rl.envs.BlockingMaze, 1000, [10, 16]), (rl.envs.ShortcutMaze, 3000, [16, 10])],
)
def test_the_shortest_path_changes_at_the_published_step(cls, change, lengths):
    def shortest_path(step):
        model, reached, length = jax.device_get(model_at(step)), {48}, 0
        assert set(model.start_states) == reached
        while 8 not in reached and length < 54:
            rows, length = list(reached), length + 1
            reached = set(model.next_state[rows][model.probability[rows] > 0])
        return length

    model_at = jax.jit(lambda step: cls().at_step(step).model())
    assert [shortest_path(change - 1), shortest_path(change)] == lengths
