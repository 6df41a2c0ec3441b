"""What a user hands to a built-in agent, or overrides in one, takes effect."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxrl_tab as rl
from tests.support import KEY, chain, final_weights

pytestmark = [pytest.mark.quick_compile(fused=True), pytest.mark.usefixtures("unedited_code")]

ONE_STEP, STEPS = chain([1.0]), 12


def injected_in_a_chain(rate):
    return optax.chain(optax.identity(), optax.inject_hyperparams(optax.sgd)(learning_rate=rate))


@pytest.mark.parametrize(
    ("given", "plain", "last_rate"),
    [
        (optax.inject_hyperparams(optax.adam), optax.adam, 0.02),
        (injected_in_a_chain, optax.sgd, 0.02),
        (optax.rprop, optax.rprop, 0.1),
    ],
)
def test_an_optimizer_that_keeps_its_rate_in_its_state(given, plain, last_rate):
    expected = jnp.zeros(())
    optimizer = plain(0.1 if last_rate == 0.1 else optax.linear_schedule(0.1, last_rate, 8))
    moments, update = optimizer.init(expected), jax.jit(optimizer.update)
    for _ in range(STEPS):
        change, moments = update(expected - 1, moments)
        expected += change
    agent = rl.agents.TD(alpha=rl.schedules.Linear(0.1, last_rate, 8), optimizer=given)
    assert final_weights(ONE_STEP, agent, steps=STEPS)[0] == pytest.approx(
        expected.item(), rel=1e-4
    )


def test_adam_differentiates_where_a_weight_is_never_updated():
    def learned(alpha):
        agent = rl.agents.TD(alpha=alpha, optimizer="adam")
        return agent.weights(rl.run(ONE_STEP, agent, KEY, steps=1).agent_state).sum()

    assert jax.grad(learned)(0.1) == pytest.approx(1, rel=1e-4)  # its first step is alpha long


def test_a_subclass_of_monte_carlo_control_acts_in_every_step():
    class Rightward(rl.agents.MonteCarloControl):
        def act(self, *args):
            return super().act(*args)._replace(action=jnp.int32(1))

    action = rl.Metric("taken", each_step=lambda env, state, step, reference: step.action)
    curves = rl.run(rl.envs.CliffWalking(), Rightward(), KEY, steps=20, metrics=[action]).metrics
    np.testing.assert_array_equal(curves["taken"], 1)
