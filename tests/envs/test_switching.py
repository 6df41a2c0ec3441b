"""Tasks that change during a run."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.envs import Bandit, FiniteMDP, Grid, Switching

pytestmark = pytest.mark.quick_compile(fused=True)
KEY = jax.random.key(0)
STUDY_FILE = """
seeds = 3
steps = 12
bins = 12
metrics = ["regret", "cumulative_regret", "value_error", "policy_loss"]
keep = ["weights"]

[env]
name = "Switching"
at = [{ sweep = [4, 7] }]
gamma = 0.5

[[env.tasks]]
name = "FiniteMDP"
probability = [[[1], [1], [1]]]
reward = [[1, 0, 9]]
legal = [[true, true, false]]

[[env.tasks]]
name = "FiniteMDP"
probability = [[[1], [1], [1]]]
reward = [[9, 2, 5]]
legal = [[false, true, true]]

[agent]
name = "Sarsa"
alpha = 0
initial_weights = [[3, 2, 1]]
policy = "Greedy"
"""


def test_rewards_legal_actions_and_exact_metrics_change_at_that_very_step(tmp_path):
    (file := tmp_path / "study.toml").write_text(STUDY_FILE)
    rl.load_study(file).run(tmp_path / "runs")
    result = rl.load(tmp_path / "runs")
    for at in (4, 7):
        curves, is_later = result.data.sel(at=at, seed=2), np.arange(12) >= at
        # The agent prefers action 0, and has chosen it when it becomes illegal. V* is 2, then 10.
        np.testing.assert_array_equal(curves.reward, np.where(is_later, 2, 1))
        np.testing.assert_allclose(curves.regret, 3 * is_later, atol=1e-5)
        np.testing.assert_allclose(curves.cumulative_regret, np.cumsum(3 * is_later), atol=1e-4)
        np.testing.assert_allclose(curves.value_error, np.where(is_later, 8, 1), atol=1e-5)
        np.testing.assert_allclose(curves.policy_loss, 6 * is_later, atol=1e-4)
    assert result.replay(at=7, seed=1).action.values.tolist() == [0] * 7 + [1] * 5


def test_each_drawn_bandit_has_its_own_arms_and_a_continued_run_switches_on_time():
    env, agent = Switching([Bandit(noise=0)] * 3, at=[10, 30]), rl.agents.ActionValueBandit()
    options = {"steps": 20, "bins": 20, "metrics": ["regret"]}
    first = rl.run(env, agent, KEY, **options)
    second = rl.run(env, agent, KEY, **options, after=first)
    best = np.concatenate([r.metrics["reward"] + r.metrics["regret"] for r in (first, second)])
    assert np.flatnonzero(abs(np.diff(best)) > 1e-5).tolist() == [9, 29]
    draw = rl.core.random.streams(KEY)[rl.core.random.Purpose.DRAW]
    alone = rl.core.random.with_key(Bandit().draw, draw)
    assert best[0] == pytest.approx(float(alone.means.max()), abs=1e-5)


def test_an_episode_goes_on_through_a_switch_unless_a_wall_lands_on_the_agent():
    later = Grid(["S.#.G"], step_reward=rl.sweep([-2, -3]))
    env = Switching([Grid(["S...G"]), later], at=rl.sweep([2, 3]))
    agent = rl.agents.TD(policy=np.ones(5, int))
    data = rl.Study(env, agent, seeds=1, steps=5, bins=5, metrics=[]).run().data.sel(seed=0)
    walled_in, past_it = (data.sel(at=at, step_reward=-3) for at in (2, 3))
    assert walled_in.reward.values.tolist() == [-1, -1, -3, -3, -3]
    assert walled_in.episodes.values.tolist() == [0, 1, 0, 0, 0]
    assert not walled_in.terminations.any()
    assert past_it.terminations.values.tolist() == [0, 0, 0, 1, 0]
    assert past_it.episode_return[3] == -6


class Ramp(rl.Environment):
    pay: float = 0.0
    observation_space, num_actions = rl.Discrete(1), 1

    def at_step(self, step):
        return self.unchecked(pay=2.0 * step)

    def reset(self, key):
        return jnp.int32(0), jnp.int32(0)

    def step(self, key, state, action):
        return state, state, self.pay, False

    @property
    def events(self):
        return {"rich": lambda step: step.reward > 5}


def test_a_users_task_reads_the_step_and_its_events_count_only_while_it_is_in_force():
    env = Switching([FiniteMDP([[[1.0]]], [[9.0]], gamma=1), Ramp()], at=2)
    curves = rl.run(env, rl.agents.QLearning(), KEY, steps=5, engine="xla").metrics
    assert curves["reward"].tolist() == [9, 9, 4, 6, 8]
    assert curves["rich"].tolist() == [0, 0, 0, 1, 1]


def test_the_model_and_exploring_starts_are_those_of_the_task_in_force():
    env = Switching([Grid(["S#G"]), Grid(["GS#"])], at=[5])

    @jax.jit
    def seen(step):
        anywhere = env.prepare().starting_anywhere().at_step(step)
        model = anywhere.model()
        west = model.probability[1, 3] @ model.next_state[1, 3]
        return anywhere.reset(KEY)[0], model.start, model.terminal, west

    assert jax.tree.map(np.ndarray.tolist, jax.device_get([seen(4), seen(5)])) == [
        (0, [1, 0, 0], [False, True, True], 0),
        (1, [0, 1, 0], [True, False, True], 0),
    ]


SHORT = Grid(["SG"])


@pytest.mark.parametrize(
    ("tasks", "at", "message"),
    [
        ([SHORT], [], "tasks: needs at least two"),
        ([SHORT, "Grid"], [1], "tasks: must be a Environment"),
        ([SHORT] * 2, [1, 2], "at: needs a step for each task after the first, so 1"),
        ([SHORT] * 3, [2, 2], "at: must rise"),
        ([SHORT] * 2, [0.5], "at: must be a whole number"),
        ([SHORT, Grid(["S.G"])], [1], "same observation space"),
        ([Bandit(2), Bandit(3)], [1], "same number of actions; task 0 has 2, and task 1 has 3"),
        ([Bandit(1), Ramp()], [1], r"same form of state; task 0 has float32\[1\]"),
        ([SHORT, SHORT.replace(gamma=0.5)], [1], "gamma: differs among the tasks"),
        ([SHORT, SHORT.replace(max_episode_steps=None)], [1], "max_episode_steps: differs"),
    ],
)
def test_tasks_that_cannot_follow_each_other_are_refused(tasks, at, message):
    with pytest.raises(rl.ConfigError, match=message):
        Switching(tasks, at)
