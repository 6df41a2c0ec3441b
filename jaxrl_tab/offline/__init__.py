"""Working apart from a learning run: logs, the methods that learn from them, and fixed policies.

`rl.collect` and `from_arrays` make a `Transitions`. `lspi`, `fitted_q_iteration` and `lstd` fit
values to one, and `importance_sampling` and `doubly_robust` estimate a policy's return from one.
Those five are pure functions, so `jax.vmap` applies them to many logs at once. `rl.learned_policy`
makes a `LearnedPolicy`, and so does each fit of action values.
"""

from jaxrl_tab.offline.checked_logs import from_arrays
from jaxrl_tab.offline.estimators import Estimate, doubly_robust, importance_sampling
from jaxrl_tab.offline.fits import Fit, fitted_q_iteration, lspi, lstd
from jaxrl_tab.offline.policy import LearnedPolicy
from jaxrl_tab.offline.transitions import Transitions

__all__ = [
    "Estimate",
    "Fit",
    "LearnedPolicy",
    "Transitions",
    "doubly_robust",
    "fitted_q_iteration",
    "from_arrays",
    "importance_sampling",
    "lspi",
    "lstd",
]
