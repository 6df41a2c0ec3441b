"""Less usual things that users' components and metrics may do in a run."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl

pytestmark = pytest.mark.quick_compile(fused=True)


def test_a_step_may_draw_by_rejection():
    class Skewed(rl.Environment):
        observation_space, num_actions = rl.Discrete(1), 1

        def reset(self, key):
            return jnp.int32(0), jnp.int32(0)

        def step(self, key, state, action):
            return state, state, jax.random.gamma(key, 2.0), False

    one = rl.run(Skewed(), rl.agents.TD(), jax.random.key(0), steps=5000, bins=1)
    np.testing.assert_allclose(one.metrics["reward"], 2, atol=0.08)  # 4 standard errors


def test_a_run_can_be_debugged_by_printing_and_without_jit(capsys):
    class Talkative(rl.agents.QLearning):
        def learn(self, env, state, key, step):
            jax.debug.print("step {}", step.clock.step, ordered=True)
            return super().learn(env, state, key, step)

    def weights():
        one = rl.run(rl.envs.RandomWalk(), Talkative(initial_value=1), jax.random.key(0), steps=2)
        jax.effects_barrier()
        assert capsys.readouterr().out == "step 0\nstep 1\n"
        return one.agent_state.weights.table

    with jax.disable_jit():
        eager = weights()
    np.testing.assert_allclose(weights(), eager, rtol=1e-6)


@pytest.mark.parametrize("budget", [{"steps": 4}, {"episodes": 2}])
def test_a_metric_may_close_over_a_batched_value(budget):
    def scaled_sum(scale):
        metrics = {"sum": lambda env, agent, state: scale * agent.weights(state).sum()}
        env, agent = rl.envs.RandomWalk(max_episode_steps=3), rl.agents.TD(initial_value=1)
        return rl.run(env, agent, jax.random.key(0), metrics=metrics, **budget).metrics["sum"]

    once, thrice = jax.vmap(scaled_sum)(jnp.array([1.0, 3]))
    assert once.min() > 1
    np.testing.assert_allclose(thrice, 3 * once, rtol=1e-6)


class Counter(rl.Agent):
    """Draws from a key that it keeps, and holds an empty array."""

    def init(self, env, key):
        return {"key": key, "empty": jnp.zeros((0, 3)), "w": (jnp.zeros(()), jnp.ones((1, 1, 2)))}

    def act(self, env, state, key, observation, clock):
        return rl.Decision(jnp.int32(0), jnp.ones(()))

    def learn(self, env, state, key, step):
        (total, other), (kept, own) = state["w"], jax.random.split(state["key"])
        total += jax.random.poisson(own, 3.0) / 2000 + state["empty"].sum()
        return {"key": kept, "empty": state["empty"] + 1, "w": (total, other)}

    def weights(self, state):
        return state


@pytest.mark.parametrize("engine", ["fused", "xla"])
def test_a_state_and_its_weights_may_be_any_pytree(engine):
    options = {"seeds": 2, "steps": 2000, "bins": 1, "keep": ["weights"], "engine": engine}
    data = rl.Study(rl.envs.RandomWalk(), Counter(), **options).run().data
    assert data.weights.dims == ("seed", "feature")
    np.testing.assert_allclose(data.weights, [[3, 1, 1]] * 2, atol=0.16)  # 4 standard errors
    assert not data.diverged.any()
