"""Components as a user would write them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

import jaxrl_tab as rl
from jaxrl_tab.core.spaces import Box


class Position(NamedTuple):
    x: jax.Array


class Drift(rl.Environment):
    """Push a noisy point to the right end of the unit interval."""

    noise: float = rl.fields.number(0.05, 0)

    observation_space = Box((0.0,), (1.0,))
    num_actions = 2

    def reset(self, key):
        x = jax.random.uniform(key, (1,), maxval=0.5)
        return x, Position(x)

    def step(self, key, state, action):
        x = jnp.clip(state.x + 0.2 * action - 0.1 + self.noise * jax.random.normal(key), 0, 1)
        return x, Position(x), -1.0, x[0] >= 1


class Waves(rl.features.Features):
    """Cosines with frequencies that each run draws."""

    count: int = rl.fields.integer(40, 1, static=True)
    scale: float = rl.fields.number(3.0, 0)

    def size(self, env):
        return self.count

    def draw(self, env, key):
        return jax.random.normal(key, (self.count,))

    def encode(self, env, observation, drawn=None):
        return rl.features.Active(vector=jnp.cos(self.scale * drawn * jnp.sum(observation)))


class ClippedTD(rl.agents.LinearPrediction):
    has_trace = True

    lam: float = rl.fields.number(0.9, 0, 1)
    limit: float = rl.fields.number(1.0, above=0)

    def learn_and_act(self, env, state, key, step):
        state, alpha = self.mark(state, step)
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        error = step.reward + step.discount * following.memo.value() - step.memo.value()
        change = alpha * error.clip(-self.limit, self.limit)
        return self.follow(state, change, rl.agents.trace_decay(step, self.lam), following)


def weight_norm(env, agent, state):
    return jnp.linalg.norm(agent.weights(state))
