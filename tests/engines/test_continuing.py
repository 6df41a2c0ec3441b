"""`rl.run(..., after=...)` equals the unbroken run, bit for bit."""

import functools

import jax
import numpy as np
import pytest

import jaxrl_tab as rl
from tests.support import KEY

pytestmark = pytest.mark.quick_compile(fused=True)

# It acts ahead, and its lazy traces are brought up to date every 31 steps.
WALK = rl.envs.Grid("\n".join(["S.G" + "." * 7] + ["." * 10] * 6), slip=0.3, max_episode_steps=40)
AGENT = rl.agents.SarsaLambda()
KEYS = jax.random.split(KEY, 5)


def go(key, after=None, engine="fused", **budget):
    return rl.run(WALK, AGENT, key, **budget, metrics="visit_counts", after=after, engine=engine)


def assert_ends_alike(more, whole, bins=slice(None)):
    np.testing.assert_array_equal(more.agent_state.weights.rows, whole.agent_state.weights.rows)
    for name, curve in whole.metrics.items():
        if name != "diverged":
            np.testing.assert_array_equal(more.metrics[name], curve[bins], err_msg=name)


def test_by_steps_the_new_curves_are_the_rest_of_the_unbroken_ones():
    first = go(KEY, steps=100, bins=4)
    metrics, _ = third = go(KEY, go(KEY, first, steps=100, bins=4), steps=100, bins=4)
    assert_ends_alike(third, go(KEY, steps=300, bins=12), slice(8, None))
    assert metrics["visit_counts"].sum((1, 2)).tolist() == [225, 250, 275, 300]


def test_under_vmap_runs_go_on_from_different_steps():
    first = jax.vmap(lambda key: go(key, episodes=3, bins=1))(KEYS)
    assert len(set(first.metrics["episode_length"][:, 0].tolist())) > 2
    by_episodes = jax.vmap(lambda key, run: go(key, run, episodes=4, bins=1))(KEYS, first)
    whole = jax.vmap(lambda key: go(key, episodes=7, bins=1))(KEYS)
    np.testing.assert_array_equal(*(run.agent_state.weights.rows for run in (by_episodes, whole)))

    by_steps = jax.vmap(lambda key, run: go(key, run, steps=100, bins=4))(KEYS, first)
    for row, key in enumerate(KEYS):
        own, together = jax.tree.map(lambda x, row=row: np.asarray(x)[row], (first, by_steps))
        assert_ends_alike(together, go(key, own, steps=100, bins=4))


def test_runs_with_no_upkeep_go_on_from_different_steps_in_time_with_each_other():
    env, agent = rl.envs.RandomWalk(), rl.agents.TD()

    @functools.partial(jax.vmap, in_axes=(0, 0, None))
    def weights_and_run(key, after, episodes):
        run = rl.run(env, agent, key, episodes=episodes, bins=1, after=after)
        return agent.weights(run.agent_state), run

    more, _ = weights_and_run(KEYS, weights_and_run(KEYS, None, 3)[1], 4)
    np.testing.assert_array_equal(more, weights_and_run(KEYS, None, 7)[0])


def test_on_xla_a_run_goes_on_and_another_key_keeps_the_task_that_was_drawn():
    env, agent = rl.envs.Bandit(arms=3, noise=0.0), rl.agents.ActionValueBandit()
    for engine in ("xla", "fused"):

        def run(key, steps, after=None, engine=engine):
            return rl.run(env, agent, key, steps=steps, bins=1, after=after, engine=engine)

        first = run(KEY, 300)
        means, whole = agent.weights(first.agent_state), run(KEY, 600)
        jax.tree.map(
            np.testing.assert_array_equal, run(KEY, 300, first).agent_state, whole.agent_state
        )
        branch = run(KEYS[0], 300, first)
        np.testing.assert_allclose(agent.weights(branch.agent_state), means, rtol=1e-5)
        assert branch.metrics["reward"] != run(KEY, 300, first).metrics["reward"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda run: {"after": run.agent_state}, "after: must be what rl.run returned"),
        (lambda run: {"after": jax.tree.map(lambda x: np.stack([x, x]), run)}, "a batch of shape"),
        (
            lambda run: {"agent": rl.agents.QLearning(), "engine": "xla"},
            "agent's state has another",
        ),
        (
            lambda run: {"metrics": rl.Metric("n", None, lambda *_: 1, cumulative=True)},
            "did not record",
        ),
        (lambda run: {"steps": 2**31 - 50}, "would pass the limit"),
    ],
)
def test_a_run_that_cannot_go_on_is_refused(change, message):
    earlier = go(KEY, steps=100, bins=4)
    given = {"agent": AGENT, "steps": 100, "bins": 4, "after": earlier, "metrics": "visit_counts"}
    with pytest.raises(rl.ConfigError, match=message):
        rl.run(WALK, key=KEY, **given | change(earlier))
