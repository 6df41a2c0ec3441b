"""Working apart from a learning run: logged transitions, and policies made from learned weights.

`rl.collect` makes a `Transitions`, and `rl.learned_policy` makes a `LearnedPolicy`.
"""

from jaxrl_tab.offline.policy import LearnedPolicy
from jaxrl_tab.offline.transitions import Transitions

__all__ = ["LearnedPolicy", "Transitions"]
