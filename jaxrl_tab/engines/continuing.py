"""Making sure that `rl.run` can go on from the run that it is given."""

from typing import Any

import jax

from jaxrl_tab.core.blame import type_text
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.fields import LARGEST_INTEGER
from jaxrl_tab.core.tracing import afresh
from jaxrl_tab.engines.fused import KEY_WORDS, Fused
from jaxrl_tab.loop.carry import Carry, Checkpoint, Run, checkpoint_of
from jaxrl_tab.loop.interaction import Interaction
from jaxrl_tab.loop.task import Task


def checked_checkpoint(after: Any, task: Task, fused: Fused | None) -> Checkpoint:
    """The checkpoint of the run `after`, if its states have the forms that `task` needs."""
    if not isinstance(after, Run):
        raise ConfigError(f"after: must be what rl.run returned; got {type_text(after)}")
    ending = (checkpoint := checkpoint_of(after)).ending
    if batch := ending.steps.shape:
        cause = f"must be one run, and this is a batch of shape {batch}"
        raise ConfigError(f"after: {cause}; pass it through jax.vmap, beside the keys")
    fresh = fused.state_shapes.carry if fused else _fresh_shapes(task)
    _check_alike("agent", ending.agent_state, fresh.agent_state)
    _check_alike("agent", ending.upcoming.decision, fresh.upcoming.decision)
    _check_alike("environment", ending.upcoming[:2], fresh.upcoming[:2])
    for name in fresh.tally.cumulative:
        if name not in ending.tally.cumulative:
            cause = "is a sum over the whole run, and the earlier part did not record it"
            raise ConfigError(f"metrics: {name} {cause}")
        _check_alike(f"metric {name}", ending.tally.cumulative[name], fresh.tally.cumulative[name])
    if not is_traced(ending.steps) and int(ending.steps) + task.budget.total > LARGEST_INTEGER:
        raise ConfigError(f"after: the run would pass the limit of {LARGEST_INTEGER:,} steps")
    return checkpoint


def _fresh_shapes(task: Task) -> Carry:
    with afresh(task), jax.disable_jit(False):
        return jax.eval_shape(lambda task, key: Interaction(task, key).start(), task, KEY_WORDS)


def _check_alike(whose: str, given: Any, needed: Any) -> None:
    had, needs = ([*map(type_text, jax.tree.leaves(tree))] for tree in (given, needed))
    structures: Any = [*map(jax.tree.structure, (given, needed))]
    if had != needs or structures[0] != structures[1]:
        differing = [f" ({a} against {b})" for a, b in zip(had, needs, strict=False) if a != b]
        raise ConfigError(
            f"after: its {whose}'s state has another form than this one's{''.join(differing[:1])}. "
            "To carry over only what was learned, give the agent initial_weights"
        )
