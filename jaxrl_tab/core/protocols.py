"""What the loop asks of an environment and of an agent, and what passes between them."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.spaces import Discrete, Space


def discount(default: float) -> Any:
    """Declare an environment's `gamma` with its own default."""
    return fields.number(default, 0, 1, doc="Discount.", kw_only=True)


def time_limit(default: int | None) -> Any:
    """Declare an environment's `max_episode_steps` with its own default."""
    doc = "Steps after which an episode is cut off; None for no limit."
    return fields.integer(default, 1, optional=True, doc=doc, kw_only=True)


class Environment(Component, base=True):
    """A task as pure functions. It never resets itself or counts time: the loop does both."""

    gamma: float = discount(1.0)
    max_episode_steps: int | None = time_limit(None)

    @property
    def observation_space(self) -> Space:
        raise NotImplementedError

    @property
    def num_actions(self) -> int:
        raise NotImplementedError

    def reset(self, key: Array) -> tuple[Array, Any]:
        """The observation and the state that begin an episode."""
        raise NotImplementedError

    def step(self, key: Array, state: Any, action: Array) -> tuple[Array, Any, Array, Array]:
        """The next observation, the next state, the reward and whether the episode terminated."""
        raise NotImplementedError

    def legal_actions(self, observation: Array) -> Array | None:
        """A mask of the actions allowed here, or `None` if all always are."""
        return None

    @property
    def step_cost(self) -> float:
        """Roughly the arithmetic operations in a step, if over 1,000. It narrows blocks."""
        return 0

    def draw(self, key: Array) -> Environment:
        """This task with whatever is drawn once per run filled in; `self` if nothing is."""
        return self

    def prepare(self) -> Environment:
        """The same task with its tables built, so that `step` is cheap inside a loop."""
        return self

    def starting_anywhere(self) -> Environment:
        """The prepared task, with episodes that begin in any non-terminal state alike."""
        raise ConfigError(f"{type(self).__name__} cannot start from a chosen state")

    @property
    def events(self) -> dict[str, Callable[[Transition], Array]]:
        """Things worth counting, by name. Every result shows the mean of each, per step."""
        return {}

    def model(self) -> Model:
        """The exact model, for planning and exact metrics."""
        raise ConfigError(f"{type(self).__name__} has no finite model")


def model_or_none(env: Environment) -> Model | None:
    """The environment's exact model, if it has one."""
    try:
        return env.model()
    except ConfigError:
        return None


def state_count(env: Environment, needed_by: str, advice: str = "") -> int:
    """The number of states, or an error that says what needs them to be discrete."""
    if not isinstance(space := env.observation_space, Discrete):
        cause = f"{type(env).__name__} has continuous observations"
        raise ConfigError(f"{needed_by} needs discrete states, and {cause}{advice}")
    return space.size


class Clock(NamedTuple):
    """How many steps and episodes a run has finished."""

    step: Array
    episode: Array


class Decision(NamedTuple):
    """An action, the chance it had, and any work that `learn` would otherwise repeat."""

    action: Array
    probability: Array
    memo: Any = None


class Transition(NamedTuple):
    """One step of experience.

    `next_observation` is the true successor, never the start of the next episode. `discount` is
    γ, or 0 on termination. A `truncated` step hit the time limit: bootstrap through it, but end
    the episode. `probability` and `memo` are the decision's, and `clock` is as the step began.
    """

    observation: Array
    action: Array
    reward: Array
    next_observation: Array
    discount: Array
    terminated: Array
    truncated: Array
    probability: Array
    clock: Clock
    memo: Any = None

    @property
    def last(self) -> Array:
        """Whether the episode ended here, either way."""
        return self.terminated | self.truncated

    @property
    def next_clock(self) -> Clock:
        """The clock for choosing this episode's next action."""
        return Clock(self.clock.step + 1, self.clock.episode)


class Agent(Component, base=True):
    """A learning rule as pure functions of a state. It holds settings, never what it learned."""

    predicts: ClassVar[bool] = False
    """Whether it estimates the values of a fixed policy, and does not seek the best one."""

    def check(self, env: Environment) -> None:
        """Raise a `ConfigError` if `env` does not suit. Called before anything compiles."""

    def arrange(self, env: Environment) -> Environment:
        """The environment as this algorithm needs it, such as with exploring starts."""
        return env

    def init(self, env: Environment, key: Array) -> Any:
        """The state before any experience."""
        raise NotImplementedError

    def act(
        self, env: Environment, state: Any, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        """Choose an action."""
        raise NotImplementedError

    def learn(self, env: Environment, state: Any, key: Array, step: Transition) -> Any:
        """The state after `step`."""
        raise NotImplementedError

    def learn_and_act(
        self, env: Environment, state: Any, key: Array, step: Transition
    ) -> tuple[Any, Decision]:
        """Write this in place of `learn` if the update needs the next decision, as SARSA's does.

        The loop follows that decision, and calls `act` only to begin an episode.
        """
        raise NotImplementedError

    def values(self, env: Environment, state: Any, observation: Array) -> Array:
        """The estimate here: one value for each action, or a scalar state value."""
        raise NotImplementedError

    def weights(self, state: Any) -> Any:
        """What has been learned, as `[feature]`, `[feature, action]` or any pytree of arrays."""
        raise NotImplementedError

    def diagnostics(self, state: Any) -> dict[str, Array]:
        """Scalars that every result should show. They are read at the end of each bin."""
        return {}

    def step_cost(self, env: Environment) -> float:
        """Roughly the arithmetic operations in a step, if over 1,000. It narrows blocks."""
        return 0

    def target_policy(self) -> Any:
        """The fixed policy whose values an agent that `predicts` estimates."""
        raise NotImplementedError


def weights_array(agent: Agent, state: Any) -> Array:
    """The agent's weights as one array. Unless they are one table, they are laid end to end."""
    leaves = map(jnp.asarray, jax.tree.leaves(agent.weights(state)))
    arrays = [x for x in leaves if not jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)]
    if len(arrays) == 1 and arrays[0].ndim in (1, 2):
        return jnp.asarray(arrays[0], None if arrays[0].dtype.kind == "f" else float)
    return jnp.concatenate([jnp.zeros(0), *map(jnp.ravel, arrays)])


class Upkeep:
    """A part of an agent's state with work that is too costly for every step.

    The loop finds such parts, and calls `upkeep` after every `UPKEEP_PERIOD` steps of the run.
    """

    def upkeep(self, step: Array) -> Self:
        raise NotImplementedError

    def at_run_start(self) -> Self:
        """This part as the run takes it from `init`."""
        return self

    def at_step_start(self) -> Self:
        """This part as the agent gets it in each step."""
        return self

    def at_step_end(self) -> Self:
        """This part as the run takes it back."""
        return self

    def refreshed(self, memo: Any) -> Any:
        """A decision's `memo`, with whatever it caches of this part up to date."""
        return memo

    def trusted(self, memo: Any) -> Any:
        """A `memo` that was refreshed as the last step ended, marked as still up to date."""
        return memo


UPKEEP_PERIOD = 31  # a shorter one makes steps cheaper, and upkeep more frequent
