"""The off-policy estimators, on logs of seven steps so that each compiles once."""

import numpy as np
import pytest

import jaxrl_tab as rl

pytestmark = pytest.mark.quick_compile

ENV, POLICY, Q = rl.envs.ChainWalk(2), np.tile([0.8, 0.2], (2, 1)), np.tile([2.0, 1.0], (2, 1))


def log_of(action, reward, last, probability=7 * [0.5]):
    """Episodes end in turn by termination and at the time limit."""
    terminated = np.array(last) * (np.cumsum(last) % 2)
    return rl.offline.from_arrays(
        ENV,
        observation=7 * [0],
        next_observation=7 * [0],
        action=action,
        reward=reward,
        terminated=terminated,
        truncated=last - terminated,
        probability=probability,
    )


def estimates(log, policy=POLICY):
    """Ordinary, weighted, per-decision, weighted per-decision and doubly robust."""
    sampled = [
        rl.offline.importance_sampling(ENV, policy, log, weighted=weighted, per_decision=each)
        for each in (False, True)
        for weighted in (False, True)
    ]
    return np.array([*sampled, rl.offline.doubly_robust(ENV, policy, log, Q)])


WORKED = [0, 1, 1, 1, 0, 0, 0], [1, 2, 0, 1, 2, 1, 100], [0, 1, 0, 1, 0, 1, 0]


def test_a_case_worked_by_hand_leaves_out_its_unfinished_episode():
    value, episodes, effective = estimates(log_of(*WORKED)).T
    np.testing.assert_allclose(value, [3.12, 2.785714, 2.8, 2.404762, 2.501333], rtol=2e-6)
    assert (episodes == 3).all()
    np.testing.assert_allclose(effective, 3.36**2 / (0.64**2 + 0.16**2 + 2.56**2), rtol=1e-5)


@pytest.mark.parametrize("policy", [POLICY, np.tile([1.0, 0.0], (2, 1))])
@pytest.mark.parametrize("scale", [1, 1e-20])
def test_episodes_of_any_length_match_a_padded_table(policy, scale):
    """At the smaller scale the weights overflow 32 bits, which the weighted forms survive."""
    action, reward = np.array([0, 0, 0, 1, 0, 0, 0]), np.array([3, 1, -2, 5, 4, 2, -1])
    chance = scale * np.linspace(0.3, 0.9, 7)

    def padded(column, filler):
        episodes = np.split(np.asarray(column, float), [1, 5])
        return np.array([np.pad(e, (0, 4 - len(e)), constant_values=filler) for e in episodes])

    w = padded(policy[0, action] / chance, 1).cumprod(1)
    discounts, earlier = 0.9 ** np.arange(4), np.hstack([np.ones((3, 1)), w[:, :-1]])
    r, q, v = (discounts * padded(c, 0) for c in (reward, Q[0, action], 7 * [policy[0] @ Q[0]]))
    expected = [
        w[:, -1] @ r.sum(1) / 3,
        w[:, -1] @ r.sum(1) / w[:, -1].sum(),
        (w * r).sum() / 3,
        (w / w.sum(0) * r).sum(),
        (w * (r - q) + earlier * v).sum() / 3,
    ]
    value = estimates(log_of(action, reward, [1, 0, 0, 0, 1, 0, 1], chance), policy)[:, 0]
    compared = slice(None) if scale == 1 else [1, 3]
    np.testing.assert_allclose(value[compared], np.array(expected)[compared], rtol=1e-4)


def test_weights_that_are_all_zero_give_zero():
    log = log_of(7 * [1], *WORKED[1:])
    expected = [*4 * [[0, 3, 0]], [2, 3, 0]]  # doubly robust falls back on the start's value
    np.testing.assert_allclose(estimates(log, np.tile([1.0, 0.0], (2, 1))), expected, rtol=1e-6)


def test_a_planners_solution_stands_for_its_action_values():
    log, solution = log_of(*WORKED), rl.planning.evaluate_policy(ENV, POLICY)
    whole, table = (
        rl.offline.doubly_robust(ENV, POLICY, log, given)
        for given in (solution, solution.action_values)
    )
    assert whole.value == table.value


def test_a_log_that_holds_no_estimate_is_refused():
    log = log_of(*WORKED)
    for cause, logged in {
        "no episode ends": log_of(*WORKED[:2], 7 * [0]),
        "probability: is needed": log_of(*WORKED, probability=None),
        "observation: must be the step before's .* step 1": log._replace(observation=log.action),
        "time: must count from 0": log._make(np.asarray(column)[1:] for column in log),
    }.items():
        with pytest.raises(rl.ConfigError, match=f"logged: {cause}"):
            rl.offline.importance_sampling(ENV, POLICY, logged)
    with pytest.raises(rl.ConfigError, match=r"action_values: .* are for 3 states"):
        rl.offline.doubly_robust(ENV, POLICY, log, np.zeros((3, 2)))
