"""A fixed policy that chooses from linear action values."""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.authorship import has_users_code
from jaxrl_tab.core.protocols import Clock, Environment
from jaxrl_tab.core.random import with_key
from jaxrl_tab.core.spaces import Discrete, Space
from jaxrl_tab.engines.stages import with_keys, without_keys
from jaxrl_tab.features import Features, Tabular
from jaxrl_tab.policies import FixedPolicy, Greedy, Policy, Situation
from jaxrl_tab.schedules import Schedule
from jaxrl_tab.weights import Weights


class LearnedPolicy(FixedPolicy):
    """A fixed policy that chooses from action values, which are linear in some features.

    `rl.learned_policy` makes one from what an agent has learned. Build one yourself for weights
    that came from anywhere else. It keeps the environment that its features are for, so its weights
    mean the same in any other with the same observations and actions.

    Examples:
        >>> import jaxrl_tab as rl
        >>> import jax.numpy as jnp
        >>> policy = rl.offline.LearnedPolicy([[1.0, 1.0, 5.0]], rl.policies.Greedy())
        >>> print(policy.at(0, legal=jnp.array([True, True, False])))
        [0.5 0.5 0. ]
    """

    _named_in_errors: ClassVar[str] = "policy"

    weights: Array = fields.array(doc="The weights, as [feature, action].")
    policy: Policy = fields.part(Greedy(), Policy, doc="How it chooses from the action values.")
    features: Features = fields.part(Tabular(), Features, doc="What the values are linear in.")
    env: Environment | None = fields.part(
        None, Environment, doc="What the features are for. A table needs none."
    )
    env_key: Array | None = fields.array(None, doc="The two words of the key for `env.draw`.")
    # A dict, unlike a tuple, is something that a study's folder can describe and build again.
    drawn: dict[str, Array] | None = fields.declare(
        fields.Spec(doc='The arrays that the features drew, flattened, under "0", "1" and so on.'),
        None,
    )

    def validate(self) -> None:
        if self.weights.ndim != 2:
            raise self.error("weights", f"must be [feature, action]; got {self.weights.shape}")
        if self.env is None and type(self.features) is not Tabular:
            raise self.error("env", f"is required with {type(self.features).__name__}")
        if self.env is not None:
            shape = self.features.size(self.env), self.env.num_actions
            if self.weights.shape != shape:
                raise self.error("weights", f"must have shape {shape}; got {self.weights.shape}")
        if cause := _unsuitable(self.policy):
            advice = "give one such as Greedy(), EpsilonGreedy(0.1) or Softmax(1.0)"
            raise self.error("policy", f"{type(self.policy).__name__} {cause}; {advice}")

    def action_values(self, observation: Array) -> Array:
        """Compute the values that it chooses from.

        Args:
            observation: One observation.

        Returns:
            The `[action]` values, those of illegal actions included.
        """
        env: Any = self.env
        if env is not None:  # this costs nothing, unless the features read what it makes
            words = (0, 0) if self.env_key is None else self.env_key
            env = with_key(env.draw, jnp.asarray(words, jnp.uint32)).prepare()
        drawn = self.drawn and _unpacked(self.drawn, lambda key: self.features.draw(env, key))
        active = self.features.encode(env, observation, drawn)
        return Weights(jnp.asarray(self.weights, float)).read(active).values

    def at(self, observation: Array, legal: Array) -> Array:
        clock = Clock(jnp.int32(0), jnp.int32(0))
        situation = Situation(observation, self.action_values(observation), legal, clock)
        return self.policy.probabilities(situation)

    def check(self, env: Environment) -> None:
        rows, actions = self.weights.shape
        own = _in_words(self.env.observation_space if self.env else Discrete(rows), actions)
        if own != (met := _in_words(env.observation_space, env.num_actions)):
            raise self.error("weights", f"are for {own}, but {type(env).__name__} has {met}")
        self.policy.check(env)
        if has_users_code(self.policy):  # built-in ones always give a distribution
            super().check(env)


def packed(drawn: Any) -> dict[str, Array] | None:
    """What features drew, as `LearnedPolicy.drawn` holds it."""
    arrays = jax.tree.leaves(without_keys(drawn))
    return {str(place): jnp.ravel(array) for place, array in enumerate(arrays)} or None


def _unpacked(arrays: dict[str, Array], draw: Callable[[Array], Any]) -> Any:
    like = jax.eval_shape(draw, jax.random.key(0))
    shapes, structure = jax.tree.flatten(jax.eval_shape(without_keys, like))
    leaves = [jnp.reshape(arrays[str(place)], leaf.shape) for place, leaf in enumerate(shapes)]
    return with_keys(jax.tree.unflatten(structure, leaves), like)


def _unsuitable(policy: Policy) -> str | None:
    """Why `policy` cannot turn fixed values into fixed probabilities, if it cannot."""
    if isinstance(policy, FixedPolicy):
        return "does not look at action values"
    if policy.counts_visits:
        return "needs visit counts, which the weights do not hold"
    parts = jax.tree.leaves(policy, is_leaf=lambda part: isinstance(part, Schedule))
    if any(isinstance(part, Schedule) for part in parts):
        return "has a schedule, but a fixed policy never changes"
    return None


def _in_words(space: Space, actions: int) -> str:
    if isinstance(space, Discrete):
        return f"{space.size:,} states and {actions:,} actions"
    return f"{len(space.low):,} dimensions and {actions:,} actions"
