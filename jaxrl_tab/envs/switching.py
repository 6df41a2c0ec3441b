"""A task that changes at given steps of a run."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrl_tab.core import fields
from jaxrl_tab.core.authorship import has_users_code
from jaxrl_tab.core.batching import when
from jaxrl_tab.core.blame import explaining, type_text
from jaxrl_tab.core.component import is_traced, parts_spec, structure_of
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.parts import Parts
from jaxrl_tab.core.protocols import Environment, Transition, action_box, model_or_none
from jaxrl_tab.core.random import key_apart
from jaxrl_tab.core.spaces import Discrete, Space

_STEP = fields.Range(1, whole=True)
_TASKS = parts_spec(fields.PartSpec.of(Environment), "The tasks, in order.")
_AT = parts_spec(
    fields.ScalarSpec(convert=_STEP, accepts=str(_STEP)),
    "The steps that have passed when each task after the first begins.",
)


class Switching(Environment):
    """A task that is replaced by others at given steps of the run, mid-episode if need be.

    Use it to see how an agent recovers from a change, of which it is not told. The tasks must have
    the same observation space, actions and form of state. They share one `gamma` and one time
    limit: their own if they agree, or else those given here. Exact metrics follow the task in
    force.

    Observations:
        They are those of the task in force. The state carries over a switch, except that a bandit
        begins with its own arms.

    Actions:
        They are those of the task in force. An agent that has already chosen an action which the
        switch makes illegal chooses again.

    Rewards:
        They are those of the task in force.

    Ending:
        An episode ends as the task in force says. It is also cut off if a switch leaves the agent
        in a terminal state of the new task, such as inside a wall.

    Examples:
        Steps 0 to 999 have a gap on the right, and all later ones a gap on the left.

        >>> import jaxrl_tab as rl
        >>> right, left = rl.envs.Grid([".G.", "##.", ".S."]), rl.envs.Grid([".G.", ".##", ".S."])
        >>> rl.envs.Switching([right, left], at=[1000]).observation_space
        Discrete(size=9)

    References:
        Sutton and Barto (2018), section 8.3.
    """

    tasks: Any = fields.declare(_TASKS, fields.MISSING)
    at: Any = fields.declare(_AT, fields.MISSING)
    gamma: float = fields.number(None, 0, 1, doc="Discount; None for the tasks' own.", kw_only=True)
    max_episode_steps: int | None = fields.integer(
        None, 1, doc="Steps after which an episode is cut off; None for the tasks'.", kw_only=True
    )

    def validate(self) -> None:
        if len(self.tasks) < 2:
            raise self.error("tasks", f"needs at least two; got {len(self.tasks)}")
        if any(isinstance(task, Switching) for task in self.tasks):
            raise self.error("tasks", "cannot hold another Switching; list all the tasks in one")
        if len(self.at) != len(self.tasks) - 1:
            cause = f"needs a step for each task after the first, so {len(self.tasks) - 1}"
            raise self.error("at", f"{cause}; got {len(self.at)}")
        if not is_traced(self.at) and any(a >= b for a, b in itertools.pairwise(self.at)):
            raise self.error("at", f"must rise; got {list(self.at)}")
        for what, found in _TO_MATCH.items():
            first, *others = map(found, self.tasks)
            for position, other in enumerate(others, 1):
                if other != first:
                    cause = f"task 0 has {first!s:.200}, and task {position} has {other!s:.200}"
                    raise self.error("tasks", f"must have the same {what}; {cause}")
        for name in ("gamma", "max_episode_steps"):
            if getattr(self, name) is None:
                object.__setattr__(self, name, self._agreed(name))

    def _agreed(self, name: str) -> Any:
        first, *others = values = [getattr(task, name) for task in self.tasks]
        if any(x is not first and (is_traced((x, first)) or x != first) for x in others):
            cause = f"differs among the tasks ({', '.join(map(str, values))})"
            raise self.error(name, f"{cause}, and an episode may span them; give one here for all")
        return first

    @property
    def observation_space(self) -> Space:
        return self.tasks[0].observation_space

    @property
    def num_actions(self) -> int:
        return self.tasks[0].num_actions

    @property
    def action_space(self) -> Space:
        return action_box(self.tasks[0]) or Discrete(self.num_actions)

    @property
    def step_cost(self) -> float:
        return max(task.step_cost for task in self.tasks)

    def draw(self, key: Array) -> Switching:
        # The first has the key itself, so that a run begins as it would in that task alone.
        keys = [key, *(key_apart(key, number) for number in range(len(self.at)))]
        drawn = Parts(task.draw(own) for task, own in zip(self.tasks, keys, strict=True))
        is_same = all(new is old for new, old in zip(drawn, self.tasks, strict=True))
        return self if is_same else self.unchecked(tasks=drawn)

    def prepare(self) -> Switching:
        return self._with_each(lambda task: task.prepare())

    def starting_anywhere(self) -> Switching:
        return self._with_each(lambda task: task.starting_anywhere())

    def at_step(self, step: Array) -> Switching:
        """`at` is counted from `step`, so the task in force is the last that has begun by 0."""
        moved = self._with_each(lambda task: task.at_step(step))
        return moved.unchecked(at=Parts(at - step for at in self.at))

    def reset(self, key: Array) -> tuple[Array, Any]:
        is_observed = []

        def begin(task: Environment, _: int) -> tuple[Array, Any]:
            observation, state = task.reset(key)
            is_observed.append(observation is state)
            return self._typed(observation), state

        observation, state = in_force(self, begin)
        return (state if all(is_observed) else observation), state  # looking ahead asks for this

    def step(self, key: Array, state: Any, action: Array) -> tuple[Array, Any, Array, Array]:
        def take(task: Environment, _: int) -> tuple[Array, Any, Array, Array]:
            observation, following, reward, terminated = task.step(key, state, action)
            following = jax.tree.map(_typed_like, following, state)
            reward, terminated = jnp.asarray(reward, float), jnp.asarray(terminated, bool)
            return self._typed(observation), following, reward, terminated

        return in_force(self, take)

    def legal_actions(self, observation: Array) -> Array | None:
        if action_box(self):
            return None
        masks = [task.legal_actions(observation) for task in self.tasks]
        return self._mask_in_force(masks, (self.num_actions,))

    @property
    def events(self) -> dict[str, Callable[[Transition], Array]]:
        """Those of all the tasks. One that the task in force lacks does not occur."""

        def count(name: str, step: Transition) -> Array:
            def in_task(task: Environment, _: int) -> Array:
                return jnp.asarray(task.events[name](step) if name in task.events else 0, float)

            return in_force(self, in_task)

        names = (name for task in self.tasks for name in task.events)
        return {name: functools.partial(count, name) for name in names}

    def model(self) -> Model:
        """The model of the task in force. It lists the others' outcomes too, with no chance.

        So its shape never changes, and an agent that learns a model makes room for them all.
        """
        models, position = [task.model() for task in self.tasks], _position(self)

        def joined(name: str) -> Array:
            return jnp.concatenate([getattr(model, name) for model in models], axis=-1)

        def chances(name: str) -> Array:
            own = [(position == n) * getattr(model, name) for n, model in enumerate(models)]
            return jnp.concatenate(own, axis=-1)

        is_noisy = any(model.reward_std is not None for model in models)
        noises = [0 * m.reward if m.reward_std is None else m.reward_std for m in models]
        return Model(
            probability=chances("probability"),
            next_state=joined("next_state"),
            reward=joined("reward"),
            terminated=joined("terminated"),
            terminal=jnp.stack([model.terminal for model in models])[position],
            start_states=joined("start_states"),
            start_probability=chances("start_probability"),
            reward_std=jnp.concatenate(noises, axis=-1) if is_noisy else None,
            legal=self._mask_in_force([m.legal for m in models], models[0].probability.shape[:2]),
        )

    def _with_each(self, change: Callable[[Environment], Environment]) -> Switching:
        return self.unchecked(tasks=Parts(map(change, tasks_of(self))))

    def _typed(self, observation: Array) -> Array:
        is_whole = isinstance(self.observation_space, Discrete)
        return jnp.asarray(observation, jnp.int32 if is_whole else float)

    def _mask_in_force(self, masks: list[Any], shape: tuple[int, ...]) -> Array | None:
        if all(mask is None for mask in masks):
            return None
        filled = [jnp.ones(shape, bool) if mask is None else jnp.asarray(mask) for mask in masks]
        return lax.select_n(_position(self), *filled)


def tasks_of(env: Environment) -> list[Environment]:
    """Each task of a `Switching`, with its discount and time limit, or else `env` alone."""
    if not isinstance(env, Switching):
        return [env]
    shared = {"gamma": env.gamma, "max_episode_steps": env.max_episode_steps}
    copies = {id(task): task.unchecked(**shared) for task in env.tasks}
    return [copies[id(task)] for task in env.tasks]  # one that returns is still the same object


def in_force[T](env: Switching, function: Callable[[Environment, int], T]) -> T:
    """`function(task, position)` for the task in force. It branches, so no table is copied."""
    branches = [functools.partial(function, task, n) for n, task in enumerate(tasks_of(env))]
    return lax.switch(_position(env), branches)


def handed_over(env: Switching, observation: Array, state: Any, key: Array) -> tuple[Any, Array]:
    """The state to go on from, and whether the episode cannot go on, if a task begins just now."""

    def take_over(task: Environment, _: int) -> tuple[Any, Array]:
        if hasattr(task, "regret") and task.observation_space == Discrete(1):
            # A bandit's state is its arms, which are the very thing that is to change.
            return jax.tree.map(_typed_like, task.reset(key)[1], state), jnp.bool(False)
        model = model_or_none(task)
        return state, jnp.bool(False) if model is None else jnp.asarray(model.terminal)[observation]

    begins = functools.reduce(jnp.logical_or, (at == 0 for at in env.at))
    return when(begins, lambda: in_force(env, take_over), (state, jnp.bool(False)))


def _position(env: Switching) -> Array:
    return sum((jnp.asarray(at <= 0, jnp.int32) for at in env.at), jnp.int32(0))


def _typed_like(value: Any, like: Any) -> Any:
    """A task's `step` may give a narrower type than its `reset`, and branches must agree."""
    dtype = jax.typeof(like).dtype
    return value if jax.typeof(value).dtype == dtype else jnp.asarray(value, dtype)


def _space(task: Environment) -> Any:
    with explaining(task, "observation_space"):
        space = task.observation_space
    return space if isinstance(space, Discrete) else _bounds(space)


def _bounds(space: Space) -> str:
    return "bounds" if is_traced(space) else f"bounds {np.asarray(space, float).tolist()}"


def _action_space(task: Environment) -> str:
    with explaining(task, "action_space"):
        return _bounds(box) if (box := action_box(task)) else "discrete actions"


def _actions(task: Environment) -> int | None:
    with explaining(task, "num_actions"):
        return None if action_box(task) else task.num_actions


def _state_form(task: Environment) -> Any:
    with explaining(task, "reset"), jax.disable_jit(False):
        return (_form if has_users_code(task) else _built_in_form)(*structure_of(task))


def _form(structure: Any, leaves: tuple[Any, ...]) -> Any:
    def first_state(task: Environment) -> Any:
        return task.draw(jax.random.key(0)).prepare().reset(jax.random.key(0))[1]

    return jax.tree.map(type_text, jax.eval_shape(first_state, structure.unflatten(leaves)))


_built_in_form = functools.lru_cache(256)(_form)  # a sweep asks for each setting
_TO_MATCH: dict[str, Callable[[Environment], Any]] = {
    "observation space": _space,
    "action space": _action_space,
    "number of actions": _actions,
    "form of state": _state_form,
}
