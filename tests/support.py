"""Helpers that several test files share."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl_tab as rl

KEY = jax.random.key(0)


def random_mdp(seed=0, states=6, actions=3, *, legal=True, ending=0.1, **options):
    """A dense task in which any step may terminate, with some actions illegal."""
    rng = np.random.default_rng(seed)
    mask = rng.random((states, actions)) < 0.7
    mask[np.arange(states), rng.integers(actions, size=states)] = True
    return rl.envs.FiniteMDP(
        probability=rng.dirichlet(np.full(states, 0.3), (states, actions)),
        reward=rng.normal(size=(states, actions, states)),
        terminated=rng.random((states, actions, states)) < ending,
        start=rng.dirichlet(np.ones(states)),
        legal=mask if legal else None,
        **{"gamma": 0.9, "max_episode_steps": 11} | options,
    )


def chain(rewards, *, terminates=True, **options):
    """States 0, 1, ... visited in order with one action, paying `rewards`."""
    states = len(rewards) + 1
    following = np.minimum(np.arange(states) + 1, states - 1)
    return rl.envs.FiniteMDP(
        probability=np.eye(states)[following][:, None],
        reward=np.append(rewards, 0.0),
        terminal=(np.arange(states) == states - 1) & terminates,
        **options,
    )


def final_weights(env, agent, key=KEY, **budget):
    return np.asarray(agent.weights(rl.run(env, agent, key, bins=1, **budget).agent_state))


class Spy(rl.Agent):
    """Passes everything to `inner`."""

    inner: rl.Agent

    def arrange(self, env):
        return self.inner.arrange(env)

    def init(self, env, key):
        return self.inner.init(env, key), jnp.int32(-1)

    def act(self, env, state, key, observation, clock):
        return self.inner.act(env, state[0], key, observation, clock)

    def learn(self, env, state, key, step):
        return self.inner.learn(env, state[0], key, step), state[1]

    def weights(self, state):
        return self.inner.weights(state[0])


class SpyAhead(Spy):
    """Also notes the action chosen inside the update, which after a cut-off is never taken."""

    def learn_and_act(self, env, state, key, step):
        inner, decision = self.inner.learn_and_act(env, state[0], key, step)
        return (inner, decision.action), decision


def _logged(name, position):
    def read(env, env_state, step, reference):
        return jnp.ravel(getattr(step, name))[position].astype(float)

    return rl.Metric(f"{name}_{position}", each_step=read)


def _next_action(env, agent, state):
    return state[1].astype(float)


def play(env, agent, steps, key=KEY):
    """The transitions of a real run, as Python values, and the agent's final state."""
    space = env.observation_space
    dimensions = len(getattr(space, "low", [0]))
    widths = {"observation": dimensions, "next_observation": dimensions}
    widths |= dict.fromkeys(("action", "reward", "terminated", "truncated", "probability"), 1)
    metrics = [_logged(name, position) for name in widths for position in range(widths[name])]
    acts_ahead = type(agent).learn_and_act is not rl.Agent.learn_and_act
    spy = (SpyAhead if acts_ahead else Spy)(agent)
    run = rl.run(env, spy, key, steps=steps, bins=steps, metrics=[*metrics, _next_action])
    log = {name: np.asarray(curve, np.float64) for name, curve in run.metrics.items()}

    def observed(name, t):
        point = np.array([log[f"{name}_{position}"][t] for position in range(dimensions)])
        return point if hasattr(space, "low") else int(point[0])

    transitions = [
        SimpleNamespace(
            s=observed("observation", t),
            a=int(log["action_0"][t]),
            r=log["reward_0"][t],
            s2=observed("next_observation", t),
            a2=int(log["_next_action"][t]),
            terminated=bool(log["terminated_0"][t]),
            last=bool(log["terminated_0"][t] or log["truncated_0"][t]),
            probability=log["probability_0"][t],
        )
        for t in range(steps)
    ]
    return transitions, run.agent_state[0]


def feature_vectors(env, features, transitions):
    """Give each transition its dense feature vectors `x` and `x2`, and return their length."""
    size = features.size(env)
    for source, target in (("s", "x"), ("s2", "x2")):
        observations = jnp.asarray(np.array([getattr(t, source) for t in transitions]))
        active = jax.vmap(lambda observation: features.encode(env, observation))(observations)
        if active.indices is None:
            vectors = np.asarray(active.vector, np.float64)
        else:
            vectors = np.zeros((len(transitions), size))
            np.put_along_axis(vectors, np.asarray(active.indices), 1.0, axis=1)
        for transition, vector in zip(transitions, vectors, strict=True):
            setattr(transition, target, vector)
    return size


def legal_actions(env):
    """A function from an observation to its mask, in NumPy."""
    table = getattr(env, "legal", None)
    return lambda s: np.ones(env.num_actions, bool) if table is None else table[s].astype(bool)
