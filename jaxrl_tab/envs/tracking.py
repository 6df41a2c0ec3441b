"""A supervised task whose target keeps changing."""

import math
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.protocols import Environment, discount
from jaxrl_tab.core.spaces import Box
from jaxrl_tab.envs.finite import check_step


class Example(NamedTuple):
    """The state of `Tracking`: the `relevant` inputs, their `signs`, and the signs' `age`."""

    relevant: Array
    signs: Array
    age: Array


class Tracking(Environment):
    """Sutton's tracking task: predict a signed sum of a few inputs, while the signs keep flipping.

    The first `relevant` inputs call for a large step size, to follow their signs, and the others
    for none at all. So no single step size does well. As γ is 0, the value of an observation is its
    reward, and `rl.agents.TD` is the LMS rule. The metric `squared_error` scores a prediction.

    Observations:
        `inputs` independent standard normal numbers, which are drawn anew for each step.

    Actions:
        There is one action.

    Rewards:
        The reward is the sum of the relevant inputs, each times its sign, plus any noise. The signs
        start at random, and after every `period` steps one of them is chosen at random and flipped.

    Ending:
        The task never ends.

    References:
        Sutton (1992), *Adapting Bias by Gradient Descent: An Incremental Version of
        Delta-Bar-Delta*.
    """

    num_actions: ClassVar[int] = 1

    inputs: int = fields.integer(20, 1, 2**16, static=True, doc="Number of inputs.")
    relevant: int = fields.integer(5, 1, static=True, doc="How many of them the target sums.")
    period: int = fields.integer(20, 1, doc="Steps between flips of a sign.")
    noise: float = fields.number(0.0, 0, doc="Standard deviation of noise on the target.")
    gamma: float = discount(0.0)

    def validate(self) -> None:
        if self.relevant > self.inputs:
            raise self.error("relevant", f"is {self.relevant}, but there are {self.inputs} inputs")

    @property
    def observation_space(self) -> Box:
        return Box((-math.inf,) * self.inputs, (math.inf,) * self.inputs)

    def reset(self, key: Array) -> tuple[Array, Example]:
        input_key, sign_key = jax.random.split(key)
        inputs = jax.random.normal(input_key, (self.inputs,))
        signs = jax.random.rademacher(sign_key, (self.relevant,), float)
        return inputs, Example(inputs[: self.relevant], signs, jnp.int32(0))

    def step(
        self, key: Array, state: Example, action: Array
    ) -> tuple[Array, Example, Array, Array]:
        check_step(self, action=action)
        input_key, noise_key, flip_key = jax.random.split(key, 3)
        target = state.signs @ state.relevant + self.noise * jax.random.normal(noise_key)

        is_due = state.age + 1 >= self.period
        chosen = jax.random.randint(flip_key, (), 0, self.relevant, jnp.int32)
        flips = is_due & (jnp.arange(self.relevant, dtype=jnp.int32) == chosen)
        signs, age = (
            jnp.where(flips, -state.signs, state.signs),
            jnp.where(is_due, 0, state.age + 1),
        )

        inputs = jax.random.normal(input_key, (self.inputs,))
        return inputs, Example(inputs[: self.relevant], signs, age), target, jnp.bool_(False)
