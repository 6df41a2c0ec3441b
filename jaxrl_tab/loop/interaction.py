"""The one interaction loop: how a run starts, takes a step and finishes."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrl_tab.core.batching import changed_when, in_any_run, select, update_if, when
from jaxrl_tab.core.blame import watching
from jaxrl_tab.core.fields import LARGEST_INTEGER
from jaxrl_tab.core.flagged import only_where
from jaxrl_tab.core.protocols import (
    Agent,
    Clock,
    Decision,
    Environment,
    Transition,
    applied_action,
    changes_with_time,
    weights_array,
    widened,
)
from jaxrl_tab.core.random import Purpose, evaluation_stream, streams, with_key, words_of
from jaxrl_tab.envs.switching import Switching, handed_over
from jaxrl_tab.loop import upkeep
from jaxrl_tab.loop.carry import Carry, Checkpoint, Upcoming
from jaxrl_tab.loop.record import Ending, Record
from jaxrl_tab.loop.tally import Opening, Tally
from jaxrl_tab.loop.task import Task
from jaxrl_tab.metrics.evaluation import Trial, is_evaluation
from jaxrl_tab.metrics.metric import Metric, blank
from jaxrl_tab.metrics.names import check_names, solve_references
from jaxrl_tab.metrics.reading import read_bin, read_step


class Interaction:
    """One run of a task, as pure functions.

    All runs of a batch are as a rule at the same step, so the step is passed in, unbatched. The run
    draws and prepares the task's environment, unless it is given the `prepared` one. A run that
    continues another draws with that one's `first_key`, so that it stays in the same task.
    """

    def __init__(
        self, task: Task, key: Array, prepared: Environment | None = None, first_key: Any = None
    ) -> None:
        self.task, self.agent, self.budget = task, task.agent, task.budget
        self.key, self.streams = key, streams(key)
        self.first_key = key if first_key is None else first_key
        self.prepared = prepared or self._drawn().prepare()
        self.env = self.agent.arrange(self.prepared)

    def first_agent_state(self) -> Any:
        env = self.env.at_step(jnp.int32(0))
        state = self._keyed(Purpose.INIT, 0, lambda key: self.agent.init(env, key))
        return upkeep.at_run_start(state)

    def start(self) -> Carry:
        env, agent, metrics = self.env, self.agent, self.task.metrics
        agent_state, shared = self.first_agent_state(), self.task.references is not None
        events = dict.fromkeys(env.events, jnp.zeros(()))
        diagnostics = dict.fromkeys(agent.diagnostics(agent_state), jnp.zeros(()))
        check_names(metrics, taken=[*events, *diagnostics])
        clock = Clock(jnp.int32(0), jnp.int32(0))
        upcoming = self._begin_episode(agent_state, clock)
        own_references = {} if shared else solve_references(env, agent, metrics)
        references = self.task.references or own_references

        def first_value(metric: Metric) -> Any:
            if metric.at_bin_end:
                return self.at_bin_end(metric, agent_state, references, clock.step + 1)
            decision = self._act(agent_state, upcoming.observation, clock)
            _, transition = self._transition(upcoming, decision, clock, clock.step)
            return self._each_step(metric, upcoming.env_state, transition, references, clock.step)

        def blanks(chosen: Iterable[Metric]) -> dict[str, Array]:
            return {m.name: blank(m, functools.partial(first_value, m)) for m in chosen}

        averaged = blanks(m for m in metrics if m.each_step and not m.cumulative)
        tally = Tally.empty(averaged | events, blanks(m for m in metrics if m.cumulative))
        now = Ending(clock.step, upcoming, agent_state, tally, Opening.first())
        measured = blanks(m for m in metrics if m.at_bin_end) | diagnostics
        carry = Carry(
            upcoming=upcoming,
            agent_state=agent_state,
            tally=tally,
            record=Record.empty(self.budget, now, measured),
            own_references=own_references,
            first_weight=jnp.max(abs(weights_array(agent, agent_state)), initial=0),
        )
        return jax.tree.map(_strongly_typed, carry)

    @jax.named_scope("one_step")
    def step(self, carry: Carry, step: Array) -> tuple[Carry, Transition]:
        """Act, learn, and begin a new episode if this one ended."""
        clock = Clock(step, carry.tally.episodes)
        if type(self.agent).begin_episode is not Agent.begin_episode:
            carry = self._prepare_agent(carry, clock)
        if self._acts_ahead and changes_with_time(self.env):
            carry = self._with_legal_decision(carry, clock)
        observation, env_state, decided = carry.upcoming
        agent_state, decided = upkeep.at_step_start(carry.agent_state, decided)
        decision = decided or self._act(agent_state, observation, clock)
        elapsed = step - carry.tally.episode_began
        next_env_state, transition = self._transition(carry.upcoming, decision, clock, elapsed)
        agent_state, next_decision = self._learn(agent_state, transition)
        next_decision = upkeep.handed_on(agent_state, next_decision)
        agent_state = upkeep.at_step_end(agent_state)
        references = self.task.references or carry.own_references
        measured = {
            metric.name: self._each_step(metric, env_state, transition, references, elapsed)
            for metric in self.task.metrics
            if metric.each_step
        }
        events = self.env.at_step(step).events
        measured |= {name: count(transition) for name, count in events.items()}
        tally = carry.tally.add(transition, measured)
        upcoming = Upcoming(transition.next_observation, next_env_state, next_decision)

        def restart() -> Upcoming:
            return self._begin_episode(agent_state, Clock(step + 1, tally.episodes))

        if self._acts_ahead:
            upcoming = when(transition.last, restart, upcoming)
        else:  # a reset alone costs less than asking whether any run needs one
            upcoming = select(transition.last, restart(), upcoming)
        return carry._replace(upcoming=upcoming, agent_state=agent_state, tally=tally), transition

    def advance(
        self, carry: Carry, step: Array, steps: Any, one_bin: bool = False
    ) -> tuple[Carry, Array]:
        """Take so many more `steps`, or fewer if every run of the batch spends its budget first.

        With `one_bin`, stop as well when any of them closes a bin.
        """
        bins_before = carry.record.opening.bins_filled
        if not self.budget.by_episodes:
            steps = jnp.minimum(steps, self.budget.total - self.spent(carry, step))
        until = step + jnp.minimum(steps, LARGEST_INTEGER - step)

        def is_before(step: Array, stop: Array) -> Array:
            # Runs at different steps wait for each other only if that lets them share an upkeep.
            return step < stop if upkeep.is_needed(carry.agent_state) else ~in_any_run(step >= stop)

        def to_next_pause(now: tuple[Carry, Array]) -> tuple[Carry, Array]:
            # Pauses are rare, so they stay out of the inner loop.
            edge = self._next_edge(*now)
            stop = jnp.minimum(until, upkeep.next_due(now[0].agent_state, now[1]))
            carry, step = lax.while_loop(
                lambda now: is_before(now[1], stop) & ~in_any_run(self.spent(*now) >= edge),
                lambda now: (self.step(*now)[0], now[1] + 1),
                now,
            )
            return self._pause(carry, step, edge), step

        def unfinished(now: tuple[Carry, Array]) -> Array:
            going = is_before(now[1], until) & in_any_run(self.spent(*now) < self.budget.total)
            has_closed = now[0].record.opening.bins_filled > bins_before
            return going & ~in_any_run(has_closed) if one_bin else going

        return lax.while_loop(unfinished, to_next_pause, (carry, step))

    def scan(self, carry: Carry, steps: int, first: Any = 0) -> tuple[Carry, Transition]:
        """Take `steps` steps from `first` and list them. Slower, but reverse mode can follow it."""
        return lax.scan(self.whole_step, carry, first + jnp.arange(steps, dtype=jnp.int32))

    def whole_step(self, before: Carry, step: Array) -> tuple[Carry, Transition]:
        """One step, and whatever is due after it."""
        carry, transition = self.step(before, step)
        carry = self._pause(carry, step + 1, self._next_edge(before, step))
        return carry, transition._replace(memo=None)

    def spent(self, carry: Carry, step: Array) -> Array:
        """How much of the budget is used."""
        return (carry.tally.episodes if self.budget.by_episodes else step) - carry.record.origin

    def finish(self, carry: Carry) -> tuple[dict[str, Array], Checkpoint]:
        """The curves of a run that has spent its budget, and what it takes to go on."""
        ending = carry.record.ending or _as_it_stands(
            carry, carry.record.origin + self.budget.total
        )
        weights = weights_array(self.agent, ending.agent_state)
        metrics = carry.record.final_curves(carry.tally)
        metrics["diverged"] = ending.diverged(weights, carry.first_weight, self.env.gamma)
        ending = ending._replace(tally=ending.tally._replace(metrics={}))  # no bin is open
        return metrics, Checkpoint(
            ending, carry.record.unsettled, carry.first_weight, words_of(self.first_key)
        )

    def at_bin_end(self, metric: Metric, state: Any, references: Any, steps: Array) -> Any:
        """A metric after so many `steps`, in the task that the last of them was taken in."""
        reference = references[metric.name]
        if is_evaluation(metric):
            trial = functools.partial(Trial, self.prepared.at_step(steps - 1))
            reference = with_key(trial, evaluation_stream(self.key), steps)
        return read_bin(metric, self.env.at_step(steps - 1), self.agent, state, reference)

    @property
    def _acts_ahead(self) -> bool:
        return type(self.agent).learn_and_act is not Agent.learn_and_act

    def _prepare_agent(self, carry: Carry, clock: Clock) -> Carry:
        """Call the agent's `begin_episode`, if this is an episode's first step.

        It waits until now, so that what is read as an episode ends is what that episode left.
        """
        is_first = clock.step == carry.tally.episode_began

        def begin(state: Any) -> Any:
            def keyed(key: Array) -> Any:
                return self.agent.begin_episode(self.env.at_step(clock.step), state, key, clock)

            return self._keyed(Purpose.INIT, clock.episode + 1, keyed)  # `init` has the key before

        prepare = functools.partial(upkeep.between_steps, begin)
        carry = carry._replace(agent_state=changed_when(is_first, prepare, carry.agent_state))
        return self._deciding_again(is_first, carry, clock) if self._acts_ahead else carry

    def _with_legal_decision(self, carry: Carry, clock: Clock) -> Carry:
        """The task may have changed since the agent chose this step's action."""
        observation, _, decision = carry.upcoming
        legal = self.env.at_step(clock.step).legal_actions(observation)
        if legal is None or decision is None:
            return carry
        return self._deciding_again(~jnp.asarray(legal)[decision.action], carry, clock)

    def _deciding_again(self, is_needed: Array, carry: Carry, clock: Clock) -> Carry:
        state, upcoming = carry.agent_state, carry.upcoming

        def decide() -> Decision | None:
            return upkeep.handed_on(state, self._act(state, upcoming.observation, clock))

        decision = when(is_needed, decide, upcoming.decision)
        return carry._replace(upcoming=upcoming._replace(decision=decision))

    def _drawn(self) -> Environment:
        with watching():
            return with_key(self.task.env.draw, streams(self.first_key)[Purpose.DRAW])

    def _keyed(self, purpose: Purpose, count: Any, function: Callable[[Array], Any]) -> Any:
        with watching():
            return with_key(function, self.streams[purpose], count)

    def _begin_episode(self, state: Any, clock: Clock) -> Upcoming:
        # Keyed by episode, so that all agents get the same starts however long their episodes are.
        reset = self.env.at_step(clock.step).reset
        observation, env_state = self._keyed(Purpose.RESET, clock.episode, reset)
        decision = self._act(state, observation, clock) if self._acts_ahead else None
        return Upcoming(observation, env_state, upkeep.handed_on(state, decision))

    def _act(self, state: Any, observation: Array, clock: Clock) -> Decision:
        def act(key: Array) -> Decision:
            return self.agent.act(self.env.at_step(clock.step), state, key, observation, clock)

        return self._keyed(Purpose.ACT, clock.step, act)

    def _learn(self, state: Any, transition: Transition) -> tuple[Any, Decision | None]:
        env = self.env.at_step(transition.clock.step)

        def learn(key: Array) -> tuple[Any, Decision | None]:
            if self._acts_ahead:
                return self.agent.learn_and_act(env, state, key, transition)
            return self.agent.learn(env, state, key, transition), None

        return self._keyed(Purpose.LEARN, transition.clock.step, learn)

    def _transition(
        self, before: Upcoming, decision: Decision, clock: Clock, elapsed: Array
    ) -> tuple[Any, Transition]:
        """The environment's step, when the episode has had `elapsed` others."""
        env = self.env.at_step(clock.step)
        limit, action = env.max_episode_steps, applied_action(env, decision.action)
        observation, env_state, reward, terminated = self._keyed(
            Purpose.STEP, clock.step, lambda key: env.step(key, before.env_state, action)
        )
        observation, env_state = jax.tree.map(widened, (observation, env_state), before[:2])
        terminated = jnp.asarray(terminated, bool)
        overdue = False if limit is None else elapsed + 1 >= limit
        if isinstance(self.env, Switching):
            following = self.env.at_step(clock.step + 1)
            hand_over = functools.partial(handed_over, following, observation, env_state)
            env_state, is_stranded = self._keyed(Purpose.RESET, clock.episode, hand_over)
            overdue |= is_stranded
        return env_state, Transition(
            observation=before.observation,
            action=decision.action,
            reward=jnp.asarray(reward, float),
            next_observation=observation,
            discount=jnp.where(terminated, 0, jnp.asarray(env.gamma, float)),
            terminated=terminated,
            truncated=~terminated & overdue,
            probability=decision.probability,
            clock=clock,
            memo=decision.memo,
        )

    def _next_edge(self, carry: Carry, step: Array) -> Array:
        if self.budget.by_episodes:
            return self.budget.next_edge(carry.record.opening.bins_filled)
        filled = self.budget.bins_filled(self.spent(carry, step))  # the same for the whole batch
        return self.budget.next_edge(filled)

    def _each_step(
        self, metric: Metric, env_state: Any, step: Transition, references: Any, elapsed: Array
    ) -> Any:
        env = self.env.at_step(step.clock.step)
        return read_step(metric, env, env_state, step, references[metric.name], elapsed)

    def _pause(self, carry: Carry, step: Array, edge: Array) -> Carry:
        """Do any upkeep that is due, and close the bin of each run that has reached its `edge`."""
        state = upkeep.if_due(carry.agent_state, step)
        carry = carry._replace(agent_state=state)
        closing = self.spent(carry, step) >= edge
        references = self.task.references or carry.own_references

        def read_metrics() -> dict[str, Array]:
            return {
                metric.name: self.at_bin_end(metric, state, references, step)
                for metric in self.task.metrics
                if metric.at_bin_end
            }

        def close(books: tuple[Tally, Record]) -> tuple[Tally, Record]:
            is_staggered = self.budget.by_episodes and any(m.at_bin_end for m in self.task.metrics)
            measured = only_where(closing, read_metrics) if is_staggered else read_metrics()
            measured |= self.agent.diagnostics(state)
            tally, record = books
            now = _as_it_stands(carry._replace(tally=tally, record=record), step)
            return record.close(self.budget, closing, now, measured)

        tally, record = update_if(in_any_run(closing), close, (carry.tally, carry.record))
        return carry._replace(tally=tally, record=record)


def _as_it_stands(carry: Carry, step: Array) -> Ending:
    return Ending(step, carry.upcoming, carry.agent_state, carry.tally, carry.record.opening)


def _strongly_typed(value: Any) -> Array:
    """A weakly typed carry would make JAX trace the step twice."""
    value = jnp.asarray(value)
    return lax.convert_element_type(value, value.dtype) if value.weak_type else value
