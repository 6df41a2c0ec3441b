"""n-step bootstrapping."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.agents.linear import LinearControl, LinearPrediction, LinearState
from jaxrl_tab.agents.window import PastStep, Window
from jaxrl_tab.core import fields
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.protocols import Decision, Environment, Transition
from jaxrl_tab.weights import Weights

_SMALLEST_WINDOW = 64
_LONGEST_N = 2**16


class NStepState(NamedTuple):
    """What an n-step agent has learned.

    Attributes:
        weights: The weights.
        visits: As in `LinearState`.
        drawn: As in `LinearState`.
        window: The latest steps, which wait for their updates.
    """

    weights: Weights
    visits: Weights | None
    drawn: Any
    window: Window


def _n() -> Any:
    return fields.integer(4, 1, _LONGEST_N, doc="Rewards before the target bootstraps.")


def _window() -> Any:
    doc = "Largest n in one compile; by default 64, 256, ..."
    return fields.integer(None, 1, _LONGEST_N, static=True, doc=doc)


def _length() -> Any:
    """The window's slots, which follow from `n` and `window`. It is static, and `n` is not."""
    return fields.declare(fields.Spec(static=True), _SMALLEST_WINDOW, init=False, repr=False)


class NStepTD(LinearPrediction):
    """n-step TD: V(S) moves toward the next n rewards plus the discounted value after them.

    `n` moves it from `TD` at 1 towards Monte Carlo. Off-policy, each update is weighted by its n
    importance ratios.

    References:
        Sutton and Barto (2018), sections 7.1 and 9.4; off-policy, equation 7.9.

    Examples:
        >>> import jaxrl_tab as rl
        >>> agent = rl.agents.NStepTD(alpha=0.2, n=rl.sweep([1, 4, 16]))
        >>> rl.Study(rl.envs.RandomWalk(states=19), agent, seeds=100, episodes=10).runs
        300
    """

    n: int = _n()
    window: int | None = _window()
    length: int = _length()

    def validate(self) -> None:
        super().validate()
        _fit_length(self)

    def init(self, env: Environment, key: Array) -> NStepState:
        return _with_window(self, env, super().init(env, key))

    def learn(
        self, env: Environment, state: NStepState, key: Array, step: Transition
    ) -> NStepState:
        there = self.read(env, state, step.next_observation)
        return _n_step_update(self, state, step, there.value(), self.ratio(env, step))


class NStepSarsa(LinearControl):
    """n-step SARSA: Q(S, A) moves toward the next n rewards plus the discounted value after them.

    One reward then reaches n earlier steps, which speeds learning where rewards are delayed.

    References:
        Sutton and Barto (2018), sections 7.2 and 10.2.
    """

    n: int = _n()
    window: int | None = _window()
    length: int = _length()

    def validate(self) -> None:
        super().validate()
        _fit_length(self)

    def init(self, env: Environment, key: Array) -> NStepState:
        return _with_window(self, env, super().init(env, key))

    def learn_and_act(
        self, env: Environment, state: NStepState, key: Array, step: Transition
    ) -> tuple[NStepState, Decision]:
        following = self.act(env, state, key, step.next_observation, step.next_clock)
        next_value = following.memo.value(following.action)
        return _n_step_update(self, state, step, next_value, ratio=1.0), following


def _n_step_update(
    agent: NStepTD | NStepSarsa, state: NStepState, step: Transition, next_value: Array, ratio: Any
) -> NStepState:
    """Update the step that is n back, and the later ones too if the episode has ended."""
    state, alpha = agent.visit(state, step)
    alpha = jnp.where(agent.n <= agent.length, alpha, jnp.inf)  # a traced n was never checked
    window = state.window.append(step, agent.column(step), alpha, ratio)

    # G = R₁ + γR₂ + … + γⁿV(Sₙ);  w ← w + αρ(G − wᵀx)x
    def change(weights: Weights, past: PastStep) -> Array:
        n_step_return = past.rewards + past.discount * next_value
        return past.step_size * (n_step_return - weights.read(past.active).value(past.column))

    unfinished = jnp.where(step.last, 0, jnp.minimum(agent.n, agent.length) - 1)
    weights, window = window.update_oldest(state.weights, change, step.clock.step + 1, unfinished)
    return state._replace(weights=weights, window=window)


def _fit_length(agent: NStepTD | NStepSarsa) -> None:
    length = agent.window or _SMALLEST_WINDOW
    while not is_traced(agent.n) and length < agent.n:
        if agent.window:
            raise agent.error("n", f"must be at most window, {agent.window}; got {agent.n}")
        length *= 4
    object.__setattr__(agent, "length", length)


def _with_window(agent: NStepTD | NStepSarsa, env: Environment, state: LinearState) -> NStepState:
    return NStepState(
        *state, window=Window.empty(agent.length, agent.example_features(env, state.drawn))
    )
