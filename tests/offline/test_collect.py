"""`rl.collect` logs what happened, as a prediction agent would have met it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.offline import collecting
from tests.support import KEY, chain, random_mdp

pytestmark = pytest.mark.quick_compile(fused=True)

ENV, STEPS = random_mdp(max_episode_steps=4), 64
ODDS = np.random.default_rng(0).uniform(0.2, 1, (6, 3)) * ENV.legal
POLICY = ODDS / ODDS.sum(1, keepdims=True)


def logged(key=KEY, **options):
    return jax.device_get(rl.collect(ENV, POLICY, key, **options or {"steps": STEPS}))


def assert_same(log, expected):
    for name in log._fields:
        np.testing.assert_array_equal(getattr(log, name), getattr(expected, name), name)


def test_a_log_that_xla_collects_in_pieces_is_the_same(monkeypatch):
    monkeypatch.setattr(collecting, "_BYTES_A_PIECE", 500)
    pieces, whole = logged(steps=STEPS, engine="xla"), logged()
    np.testing.assert_allclose(pieces.probability, whole.probability, rtol=1e-6)
    assert_same(pieces._replace(probability=whole.probability), whole)


def test_a_chain_worked_by_hand():
    def columns(limit):
        env = chain([1.0, 2.0, 3.0], gamma=0.5, max_episode_steps=limit)
        log = rl.collect(env, [0, 0, 0, 0], KEY, steps=4, engine="fused")
        return {name: getattr(log, name).tolist() for name in (*log._fields, "complete")}

    assert columns(limit=3) == {
        "observation": [0, 1, 2, 0],
        "action": [0, 0, 0, 0],
        "reward": [1, 2, 3, 1],
        "next_observation": [1, 2, 3, 1],
        "discount": [0.5, 0.5, 0, 0.5],
        "terminated": [False, False, True, False],
        "truncated": [False] * 4,
        "probability": [1] * 4,
        "episode": [0, 0, 0, 1],
        "time": [0, 1, 2, 0],
        "complete": [True, True, True, False],
    }
    cut = columns(limit=2)
    assert (cut["next_observation"], cut["discount"]) == ([1, 2, 1, 2], [0.5] * 4)
    assert (cut["truncated"], cut["complete"]) == ([False, True] * 2, [True] * 4)


def test_td_on_the_log_learns_what_td_learns_in_a_run():
    log, values = logged(), np.zeros(6)
    for s, r, discount, s2 in zip(
        log.observation, log.reward, log.discount, log.next_observation, strict=True
    ):
        values[s] += 0.5 * (r + discount * values[s2] - values[s])
    agent = rl.agents.TD(alpha=0.5, policy=POLICY)
    run = rl.run(ENV, agent, KEY, steps=STEPS, bins=1)
    np.testing.assert_allclose(agent.weights(run.agent_state), values, atol=1e-5)
    np.testing.assert_allclose(log.probability, POLICY[log.observation, log.action], rtol=1e-6)
    assert log.terminated.any()
    assert log.truncated.any()


def test_under_jit_and_vmap_each_key_has_its_own_log():
    keys = jax.random.split(KEY, 2)
    logs = jax.jit(jax.vmap(lambda key: rl.collect(ENV, POLICY, key, steps=STEPS)))(keys)
    for row, key in enumerate(keys):
        assert_same(logs._make(np.asarray(column)[row] for column in logs), logged(key))


def test_episodes_are_the_first_of_a_longer_log():
    longer = logged()
    kept = longer.episode < 15
    assert STEPS // 2 < kept.sum() < STEPS  # so that it shares the longer one's program
    assert_same(logged(episodes=15), longer._make(column[kept] for column in longer))


def test_a_log_too_large_is_refused_with_the_runs_of_every_vmap_counted(monkeypatch):
    monkeypatch.setattr(collecting, "usable_memory", lambda: 2 * 10**9)
    with pytest.raises(rl.ConfigError, match=r"steps: collecting 3\.4 GB of transitions"):
        logged(steps=10**8)

    def logs(table):
        return jax.vmap(lambda key: rl.collect(ENV, table, key, steps=10**6))(keys)

    keys = jax.random.split(KEY, 5)
    with pytest.raises(rl.ConfigError, match=r"steps: collecting 0\.7 GB of transitions"):
        jax.eval_shape(jax.vmap(logs), np.stack([POLICY] * 4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: logged(steps=0), "steps: must be a whole number"),
        (lambda: logged(steps=1, episodes=1), "exactly one"),
        (lambda: jax.jit(lambda key: logged(key, episodes=1))(KEY), "episodes: under jit"),
        (lambda: rl.collect(chain([1.0]), [0, 0], KEY, episodes=1), "max_episode_steps: must"),
        (lambda: rl.collect(ENV, rl.policies.Greedy(), KEY, steps=1), "^policy: must be a Fixed"),
        (lambda: rl.collect(ENV, [0, 1], KEY, steps=1), "^policy: Table.table: must have shape"),
        (lambda: rl.collect(ENV, lambda s: 1 if s else 0, KEY, steps=1), "^policy: .*jnp.where"),
        (lambda: rl.collect(ENV, POLICY, jnp.int32(0), steps=1), "key: must be a JAX key"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(rl.ConfigError, match=message):
        call()
