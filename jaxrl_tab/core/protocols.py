"""What the loop asks of an environment and of an agent, and what passes between them."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.spaces import Box, Discrete, Space


def discount(default: float) -> Any:
    """Declare an environment's `gamma` with its own default."""
    return fields.number(default, 0, 1, doc="Discount.", kw_only=True)


def time_limit(default: int | None) -> Any:
    """Declare an environment's `max_episode_steps` with its own default."""
    doc = "Steps after which an episode is cut off; None for no limit."
    return fields.integer(default, 1, optional=True, doc=doc, kw_only=True)


class Environment(Component, base=True):
    """A task as pure functions of one run. Subclass it to write your own.

    A subclass gives `observation_space`, `num_actions`, `reset` and `step`. It never resets itself
    or counts time, as the loop does both. For a task that a table of outcomes describes, use
    `rl.envs.FiniteMDP` or subclass `rl.envs.FiniteEnvironment` instead. For continuous actions,
    give a `Box` as `action_space` in place of `num_actions`.

    Examples:
        >>> import jaxrl_tab as rl
        >>> import jax.numpy as jnp
        >>> class Corridor(rl.Environment):
        ...     observation_space, num_actions = rl.Discrete(5), 2
        ...
        ...     def reset(self, key):
        ...         return jnp.int32(0), jnp.int32(0)
        ...
        ...     def step(self, key, place, action):
        ...         place = jnp.maximum(place + 2 * action - 1, 0)
        ...         return place, place, -1.0, place == 4
        >>> Corridor(gamma=0.9).gamma
        0.9
    """

    gamma: float = discount(1.0)
    max_episode_steps: int | None = time_limit(None)

    @property
    def observation_space(self) -> Space:
        """A `Discrete` or a `Box`. It may depend only on static fields."""
        raise NotImplementedError

    @property
    def num_actions(self) -> int:
        """How many actions there are, numbered from 0. It may depend only on static fields."""
        if type(self).action_space is Environment.action_space:
            raise NotImplementedError
        if isinstance(space := self.action_space, Box):
            name = type(self).__name__
            raise ConfigError(f"this needs discrete actions, and {name} has continuous ones")
        return space.size

    @property
    def action_space(self) -> Space:
        """`Discrete(num_actions)`, or a `Box`. It may depend only on static fields."""
        return Discrete(self.num_actions)

    def reset(self, key: Array) -> tuple[Array, Any]:
        """Begin an episode.

        Args:
            key: A random key.

        Returns:
            The first observation and the first state. An observation is a whole number for a
                `Discrete` space, and `[dimension]` for a `Box`. A state is any pytree of arrays.
        """
        raise NotImplementedError

    def step(self, key: Array, state: Any, action: Array) -> tuple[Array, Any, Array, Array]:
        """Take one action.

        Args:
            key: A random key.
            state: What `reset` or the last step gave.
            action: A whole number below `num_actions`, or `[dimension]` within a `Box`.

        Returns:
            The next observation, the next state, the reward, and whether the episode terminated.
                The last two are scalars. Reaching the time limit is not a termination.
        """
        raise NotImplementedError

    def legal_actions(self, observation: Array) -> Array | None:
        """Which actions are allowed. Built-in agents never take or back up any other.

        Args:
            observation: Where the agent is.

        Returns:
            A boolean mask, `[action]`, or `None` if all actions are always allowed.
        """
        return None

    @property
    def step_cost(self) -> float:
        """Roughly the arithmetic operations in a step, if over 1,000. It narrows blocks."""
        return 0

    def draw(self, key: Array) -> Environment:
        """Draw what is random but stays fixed for a whole run, such as a bandit's means.

        Args:
            key: A random key.

        Returns:
            The task of this run, or `self` if nothing is drawn.
        """
        return self

    def prepare(self) -> Environment:
        """Build any tables once, before the loop, so that `step` is cheap.

        Returns:
            The environment that then takes the steps, or `self` if there is nothing to build.
        """
        return self

    def at_step(self, step: Array) -> Environment:
        """The task as it is at one step of the run. Write it for a task that changes with time.

        The loop calls it on the prepared task in every step, so it should only change a few
        numbers, with `unchecked`. To replace whole tables, use `rl.envs.Switching`.

        Args:
            step: How many steps the run has finished, a whole scalar.

        Returns:
            The environment that takes this step, or `self` if nothing changes.
        """
        return self

    def starting_anywhere(self) -> Environment:
        """The task with exploring starts.

        Returns:
            The prepared task, whose episodes begin in any non-terminal state alike.

        Raises:
            ConfigError: If it cannot start from a chosen state.
        """
        raise ConfigError(f"{type(self).__name__} cannot start from a chosen state")

    @property
    def events(self) -> dict[str, Callable[[Transition], Array]]:
        """Things worth counting, by name. Every result shows the mean of each, per step."""
        return {}

    def model(self) -> Model:
        """The exact model, which planning and the exact metrics need.

        Returns:
            Every outcome of every state and action.

        Raises:
            ConfigError: If the task is not finite.
        """
        raise ConfigError(f"{type(self).__name__} has no finite model")


def changes_with_time(env: Environment) -> bool:
    """Whether the environment has an `at_step` of its own."""
    return type(env).at_step is not Environment.at_step


def action_box(env: Environment) -> Box | None:
    """The bounds of the environment's actions if they are continuous, and otherwise `None`."""
    if type(env).action_space is Environment.action_space:
        return None
    return space if isinstance(space := env.action_space, Box) else None


def applied_action(env: Environment, action: Array) -> Array:
    """What `env.step` gets when `action` is chosen: a continuous one is clipped to its box."""
    if (box := action_box(env)) is None:
        return action
    return jnp.clip(action, jnp.asarray(box.low, float), jnp.asarray(box.high, float))


def blank_action(env: Environment) -> Array:
    """Zeros with the shape and the type of an action."""
    return jnp.int32(0) if (box := action_box(env)) is None else jnp.zeros(len(box.low))


def widened(value: Any, like: Array) -> Any:
    """`step` may give a narrower type than `reset` does."""
    dtype = jax.typeof(value).dtype
    return value if dtype == like.dtype else jnp.asarray(value, jnp.result_type(value, like))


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
    """How far a run has come. Schedules read it, and so may an agent.

    Attributes:
        step: How many steps the run has finished, a whole scalar.
        episode: How many episodes it has finished.
    """

    step: Array
    episode: Array


class Decision(NamedTuple):
    """What an agent's `act` returns.

    Attributes:
        action: The action to take: a whole scalar, or `[dimension]` if actions are continuous.
        probability: The chance that it had, which importance ratios divide by. For a continuous
            action it is the density, or 1 if nothing was left to chance. It is NaN at every step
            for an agent that cannot know it.
        memo: Any pytree that `learn` is to get back as `step.memo`, to save repeating work. A
            linear agent puts its `rl.weights.Reading` of the observation here.
    """

    action: Array
    probability: Array
    memo: Any = None


class Transition(NamedTuple):
    """One step of experience, as an agent's `learn` gets it. Each number is a scalar.

    Attributes:
        observation: Where the agent was.
        action: What it did. A continuous action is as it was chosen, before any clipping.
        reward: What it earned.
        next_observation: The true successor, never the start of the next episode.
        discount: γ, or 0 on termination. Multiply the next value by it.
        terminated: Whether the task itself ended the episode.
        truncated: Whether the time limit did. Bootstrap through such a step, but end the episode.
        probability: The chance that the action had.
        clock: The run's progress as the step began.
        memo: The `memo` of the decision.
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
    """A learning rule as pure functions of one run. It holds settings, never what it has learned.

    Subclass it for a method that is not linear in features, such as one with a model or a neural
    network. Otherwise `rl.agents.LinearControl` and `rl.agents.LinearPrediction` leave less to
    write. A subclass gives `init`, `act`, `weights`, and either `learn` or `learn_and_act`.

    Examples:
        >>> import jaxrl_tab as rl
        >>> import jax.numpy as jnp
        >>> class Hoarder(rl.Agent):
        ...     def init(self, env, key):
        ...         return jnp.zeros(1)
        ...
        ...     def act(self, env, state, key, observation, clock):
        ...         return rl.Decision(action=jnp.int32(0), probability=jnp.ones(()))
        ...
        ...     def learn(self, env, state, key, step):
        ...         return state + step.reward
        ...
        ...     def weights(self, state):
        ...         return state
        >>> rl.Study(rl.envs.Bandit(), Hoarder(), seeds=4, steps=100).runs
        4
    """

    predicts: ClassVar[bool] = False
    """Whether it estimates the values of a fixed policy, and does not seek the best one."""

    action_spaces: ClassVar[tuple[type, ...]] = (Discrete,)
    """The kinds of `action_space` that it can act in: `Discrete`, `Box` or both."""

    def check(self, env: Environment) -> None:
        """Refuse a task that does not suit. This is called before anything compiles.

        Args:
            env: The task.

        Raises:
            ConfigError: If it does not suit. Make one with `self.error(field, cause)`.
        """

    def arrange(self, env: Environment) -> Environment:
        """Change the task as the algorithm requires, such as by exploring starts.

        Args:
            env: The prepared task.

        Returns:
            The environment that takes the steps, and that the other methods are given.
        """
        return env

    def init(self, env: Environment, key: Array) -> Any:
        """The state before any experience.

        Args:
            env: The task.
            key: A random key.

        Returns:
            Any pytree of arrays and keys. Its shapes and types must stay the same from here on.
        """
        raise NotImplementedError

    def begin_episode(self, env: Environment, state: Any, key: Array, clock: Clock) -> Any:
        """Do work that is needed only once an episode, such as sampling and solving a model.

        The loop calls this just before every episode's first action, and so after it has measured
        the episode before. Other steps do not pay for it.

        Args:
            env: The task.
            state: The agent's state.
            key: A random key.
            clock: The run's progress.

        Returns:
            The state that the episode begins with.
        """
        return state

    def act(
        self, env: Environment, state: Any, key: Array, observation: Array, clock: Clock
    ) -> Decision:
        """Choose an action.

        Args:
            env: The task.
            state: The agent's state.
            key: A random key.
            observation: A whole scalar, or `[dimension]`.
            clock: The run's progress.

        Returns:
            One of `env.legal_actions(observation)`, with the chance that it had.
        """
        raise NotImplementedError

    def learn(self, env: Environment, state: Any, key: Array, step: Transition) -> Any:
        """Learn from one step.

        Args:
            env: The task.
            state: The agent's state.
            key: A random key.
            step: What happened.

        Returns:
            The new state.
        """
        raise NotImplementedError

    def learn_and_act(
        self, env: Environment, state: Any, key: Array, step: Transition
    ) -> tuple[Any, Decision]:
        """Write this in place of `learn` if the update needs the next action, as SARSA's does.

        The loop follows the decision that it returns, and calls `act` only to begin an episode.

        Args:
            env: The task.
            state: The agent's state.
            key: A random key.
            step: What happened.

        Returns:
            The new state, and the decision at `step.next_observation`. The loop drops that decision
                if the episode has ended.
        """
        raise NotImplementedError

    def values(self, env: Environment, state: Any, observation: Array) -> Array:
        """The agent's estimate for an observation. The exact metrics and `rl.check` need it.

        Args:
            env: The task.
            state: The agent's state.
            observation: A whole scalar, or `[dimension]`.

        Returns:
            The action values, `[action]`, or the state's value as a scalar.
        """
        raise NotImplementedError

    def greedy_action(
        self, env: Environment, state: Any, key: Array, observation: Array
    ) -> Array | None:
        """The action to take with no exploration, which `"evaluation_return"` plays.

        Write it if that is not the legal action with the best of `values`, or if actions are
        continuous.

        Args:
            env: The task.
            state: The agent's state.
            key: A random key.
            observation: A whole scalar, or `[dimension]`.

        Returns:
            The action, or `None` to choose by `values` and break ties at random.
        """
        return None

    def weights(self, state: Any) -> Any:
        """What has been learned. It decides whether a run has diverged, and a study can keep it.

        Args:
            state: The agent's state.

        Returns:
            A `[feature]` or `[feature, action]` array, or any pytree of arrays.
        """
        raise NotImplementedError

    def diagnostics(self, state: Any) -> dict[str, Array]:
        """Numbers that every result should show. They are read at the end of each bin.

        Args:
            state: The agent's state.

        Returns:
            Scalars by name.
        """
        return {}

    def step_cost(self, env: Environment) -> float:
        """How costly a step is, so that a study can give such runs narrower blocks.

        Args:
            env: The task.

        Returns:
            Roughly its arithmetic operations, if they are over 1,000.
        """
        return 0

    def target_policy(self) -> Any:
        """The policy whose values an agent that `predicts` estimates. The exact metrics need it.

        Returns:
            An `rl.policies.FixedPolicy`.
        """
        raise NotImplementedError


def weights_array(agent: Agent, state: Any) -> Array:
    """The agent's weights as one array. Unless they are one table, they are laid end to end."""
    leaves = map(jnp.asarray, jax.tree.leaves(agent.weights(state)))
    arrays = [x for x in leaves if not jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)]
    if len(arrays) == 1 and arrays[0].ndim in (1, 2):
        return jnp.asarray(arrays[0], None if arrays[0].dtype.kind == "f" else float)
    return jnp.concatenate([jnp.zeros(0), *map(jnp.ravel, arrays)])
