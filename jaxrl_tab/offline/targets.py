"""The fixed policy that a caller asks about, and what it makes of logged steps."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrl_tab.core import fields
from jaxrl_tab.core.blame import explaining
from jaxrl_tab.core.component import check_one_setting, naming
from jaxrl_tab.core.protocols import Environment
from jaxrl_tab.offline.transitions import Transitions
from jaxrl_tab.policies import FixedPolicy, as_policy

_POLICY = fields.PartSpec.of(FixedPolicy, coerce=as_policy)


def one_policy(policy: Any) -> FixedPolicy:
    """The fixed policy that an argument stands for."""
    with naming("policy"):
        policy = _POLICY.clean(policy)
    check_one_setting("policy", policy, FixedPolicy)
    return policy


def checked_policy(env: Environment, policy: Any) -> FixedPolicy:
    """`one_policy`, once it is known to suit the task."""
    policy = one_policy(policy)
    with naming("policy"), explaining(policy, "at"):
        policy.check(env)
    return policy


def chances_at(env: Environment, policy: FixedPolicy, observation: Array) -> Array:
    """π(· | s)."""
    legal = env.legal_actions(observation)
    legal = jnp.ones(env.num_actions, bool) if legal is None else legal
    return jnp.asarray(policy.at(observation, legal), float)


def ratio(env: Environment, policy: FixedPolicy, step: Transitions) -> Array:
    """The importance ratio of one step, ρ."""
    return chances_at(env, policy, step.observation)[step.action] / step.probability
