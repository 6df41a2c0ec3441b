"""A finite task of a user's has its numbers checked wherever they are used."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_tab as rl
from tests.support import KEY

pytestmark = pytest.mark.quick_compile(fused=True)


class Stock(rl.envs.FiniteEnvironment):
    """Action 0 may add an item, to at most one, and action 1 clears the shelf."""

    chance: float = 0.5
    beyond: int = 1
    is_guarded: float = 0.0
    gamma: float = 0.5

    def model(self):
        return rl.Model.of(
            probability=jnp.array([self.chance, 0.5]),
            next_state=jnp.array([[[0, 1], [0, 0]], [[1, self.beyond], [0, 0]]]),
            reward=1.0,
            legal=jnp.array([[True, True], [self.is_guarded == 0, True]]),
        )


USES = {
    "study": lambda env: rl.Study(env, rl.agents.QLearning(), steps=9),
    "run": lambda env: rl.run(env, rl.agents.QLearning(), KEY, steps=9),
    "jit": lambda env: jax.jit(lambda key: rl.run(env, rl.agents.QLearning(), key, steps=9))(KEY),
    "planner": rl.planning.value_iteration,
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Stock(chance=0.3), "must sum to 1; got 0.8 for state 0, action 0"),
        (Stock(beyond=2), "next_state must be from 0 to 1; got 2 for state 1, action 0"),
    ],
    ids=["sum", "state"],
)
def test_a_faulty_model_is_refused(use, env, message):
    with pytest.raises(rl.ConfigError, match=f"Stock.model: .*{message}"):
        USES[use](env)


def test_every_setting_of_a_sweep_is_checked():
    with pytest.raises(rl.ConfigError, match=r"got 1\.2 for state 0"):
        USES["study"](Stock(chance=rl.sweep([0.5, 0.7])))


def test_an_illegal_action_may_lead_anywhere():
    env = Stock(beyond=2, is_guarded=1.0)
    assert USES["study"](env).runs == 30
    np.testing.assert_allclose(rl.planning.value_iteration(env).values, 2, rtol=1e-6)
