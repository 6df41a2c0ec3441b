"""Looking after the parts of an agent's state that ask for it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core.batching import update_if
from jaxrl_tab.core.fields import LARGEST_INTEGER
from jaxrl_tab.core.protocols import Decision
from jaxrl_tab.core.upkeep import UPKEEP_PERIOD, Upkeep


def at_run_start(state: Any) -> Any:
    return _map_parts(lambda part: part.at_run_start(), state)


def at_step_start(state: Any, decided: Decision | None) -> tuple[Any, Decision | None]:
    """The state, and the decision that the step before has handed on."""
    state = _map_parts(lambda part: part.at_step_start(), state)
    return state, _map_memo(lambda part, memo: part.trusted(memo), state, decided)


def at_step_end(state: Any) -> Any:
    return _map_parts(lambda part: part.at_step_end(), state)


def between_steps(change: Callable[[Any], Any], state: Any) -> Any:
    """`change(state)`, with each part that it has altered or made taken on as if it were new."""
    parts = _parts(state)

    def taken_on(part: Upkeep) -> Upkeep:
        return part if any(part is old for old in parts) else part.at_run_start()

    return _map_parts(taken_on, change(state))


def handed_on(state: Any, decision: Decision | None) -> Decision | None:
    """A `decision` as it is kept for the next step, which begins in `state`."""
    return _map_memo(lambda part, memo: part.refreshed(memo), state, decision)


def is_needed(state: Any) -> bool:
    return bool(_parts(state))


def next_due(state: Any, step: Array) -> Any:
    """The first step after this one at which there is upkeep to do."""
    if not is_needed(state):
        return LARGEST_INTEGER
    return step + jnp.minimum(UPKEEP_PERIOD - step % UPKEEP_PERIOD, LARGEST_INTEGER - step)


def if_due(state: Any, step: Array) -> Any:
    def keep_up(part: Upkeep) -> Upkeep:
        return update_if(step % UPKEEP_PERIOD == 0, lambda due: due.upkeep(step), part)

    return _map_parts(keep_up, state)


def _is_part(node: Any) -> bool:
    return isinstance(node, Upkeep)


def _parts(state: Any) -> list[Upkeep]:
    return list(filter(_is_part, jax.tree.leaves(state, is_leaf=_is_part)))


def _map_parts(function: Callable[[Upkeep], Upkeep], state: Any) -> Any:
    return jax.tree.map(lambda x: function(x) if _is_part(x) else x, state, is_leaf=_is_part)


def _map_memo(
    function: Callable[[Upkeep, Any], Any], state: Any, decision: Decision | None
) -> Decision | None:
    """Only the first part, as a rule the weights that the agent acts on, keeps a memo current."""
    if decision is None or not (parts := _parts(state)):
        return decision
    return decision._replace(memo=function(parts[0], decision.memo))
