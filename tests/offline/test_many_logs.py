"""The routes that the size of the work chooses: logs in turn, long episodes and large systems."""

import jax
import numpy as np
import pytest

import jaxrl_tab as rl

pytestmark = pytest.mark.quick_compile

ENV, POLICY = rl.envs.ChainWalk(2, gamma=0.99), np.array([[0.52, 0.48], [0.49, 0.51]])
STEPS, LONGEST = 600, (256, 257)  # either side of where episodes count as long


def log_of(longest):
    state, action, reward = np.random.default_rng(longest).integers(0, 2, (3, STEPS))
    return rl.offline.from_arrays(
        ENV,
        observation=state,
        next_observation=np.roll(state, -1),
        action=action,
        reward=reward,
        truncated=np.isin(np.arange(STEPS) + 1, np.cumsum([3, longest, 200])),
        probability=np.full(STEPS, 0.5),
    )


def shares_of_rewards(log, longest):
    """Each step's γᵗWₜ / ΣWₜ, from a table of the episodes."""
    done = 203 + longest
    places = log.episode[:done], log.time[:done]
    ratios = np.ones((3, longest))
    ratios[places] = 2 * POLICY[log.observation, log.action][:done]
    weights = ratios.cumprod(1)
    shares = 0.99 ** np.arange(longest) * weights / weights.sum(0)
    return np.pad(shares[places], (0, STEPS - done))


def test_short_and_long_episodes_in_one_batch_give_their_estimates_and_gradients():
    logs = jax.device_get([*map(log_of, LONGEST)])
    batch = jax.tree.map(lambda *columns: np.stack(columns), *logs)
    shares = np.array([*map(shares_of_rewards, logs, LONGEST, strict=True)])

    @jax.vmap
    def values(log):
        options = {"weighted": True, "per_decision": True}
        return rl.offline.importance_sampling(ENV, POLICY, log, **options).value

    np.testing.assert_allclose(jax.jit(values)(batch), (shares * batch.reward).sum(1), rtol=1e-5)
    gradient = jax.grad(lambda reward: values(batch._replace(reward=reward)).sum())
    np.testing.assert_allclose(jax.jit(gradient)(batch.reward), shares, rtol=1e-4)


def test_only_large_systems_go_to_xla():
    def engines(states):
        return rl.Study(rl.envs.ChainWalk(states), rl.agents.LSPI(), steps=500).plan().engines

    assert engines(159) == ("fused",)
    assert engines(160) == ("xla for LSPI, as it is faster at solving large linear systems",)
