"""The smallest user's environment and agent. The reward is read from a global."""

import jax
import jax.numpy as jnp

import jaxrl_tab as rl

CONFIG = {"pay": 1.0}


@jax.jit  # so that JAX keeps its trace
def pay():
    return jnp.float32(CONFIG["pay"])


class Paying(rl.Environment):
    """One state and one action."""

    size: int = 1

    observation_space = property(lambda self: rl.Discrete(self.size))
    num_actions = 1

    def reset(self, key):
        return jnp.int32(0), ()

    def step(self, key, state, action):
        return jnp.int32(0), (), self.reward(), False

    def reward(self):
        return pay()


class Idle(rl.Agent):
    """Quick to trace."""

    def init(self, env, key):
        return jnp.zeros(1)

    def act(self, env, state, key, observation, clock):
        return rl.Decision(jnp.int32(0), jnp.ones(()))

    def learn(self, env, state, key, step):
        return state

    def values(self, env, state, observation):
        return state

    def weights(self, state):
        return state
