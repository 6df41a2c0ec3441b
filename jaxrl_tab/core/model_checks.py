"""Refusing a model of a user's whose numbers make no task."""

from typing import Any

import jax
import numpy as np

from jaxrl_tab.core.blame import blaming, expect
from jaxrl_tab.core.component import is_traced
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.model import Model

_SUM_TOLERANCE = 1e-4


def check_numbers(env: Any, model: Model | None) -> None:
    """Refuse what sampling and planning would each misread in its own way.

    Entries that no step uses may hold anything. A model that is being traced has no numbers yet.
    """
    if model is None or is_traced(model):
        return
    model = jax.tree.map(np.asarray, model)
    acts = (model.terminal == 0)[:, None] & (True if model.legal is None else model.legal != 0)
    chances, following = model.probability, model.next_state
    used, sums = acts[..., None] & (chances != 0), chances.sum(-1)
    outside = ((following < 0) | (following >= model.num_states)) & (model.terminated == 0)
    is_one = abs(sums - 1) < _SUM_TOLERANCE
    with blaming(env, "model"):
        _refuse(used & (chances < 0), chances, "a probability must not be negative")
        _refuse(acts & ~is_one, sums, "an action's probabilities must sum to 1")
        _refuse(used & outside, following, f"next_state must be from 0 to {model.num_states - 1}")
        _refuse(used & ~np.isfinite(model.reward), model.reward, "a reward must be finite")
        starts = model.start_probability.sum()
        expect(abs(starts - 1) < _SUM_TOLERANCE, "start_probability must sum to 1")


def _refuse(faults: Any, values: Any, cause: str) -> None:
    if faults.any():
        place = tuple(np.argwhere(faults)[0])
        value = np.broadcast_to(values, faults.shape)[place]
        raise ConfigError(f"{cause}; got {value:g} for state {place[0]}, action {place[1]}")
