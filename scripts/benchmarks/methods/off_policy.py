"""Off-policy methods on the two grids, while a uniformly random behaviour acts.

The target leans to two of the four moves in prediction, and is ε-greedy in control. A plain update
takes the variables `m` and a step `t`, and changes `m`.
"""

import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl_tab as rl
from scripts.benchmarks.methods import Job
from scripts.benchmarks.tasks import LARGE, SMALL, grid

ALPHA, LAM, BETA, EPSILON, B = 0.02, 0.7, 0.5, 0.1, 0.25
TARGET = np.array([0.2, 0.3, 0.3, 0.2], np.float32)


def td_error(w, t):
    return t.r + t.discount * w[t.s2] - w[t.s]


def proximal_gtd2(m, t):
    m.z = t.rho * m.z.at[t.s].add(1)

    def stepped(w, v):
        correction = (t.discount - t.decay) * jnp.vdot(v, m.z)
        return (
            m.w.at[t.s].add(ALPHA * v[t.s]).at[t.s2].add(-ALPHA * correction),
            (m.v + ALPHA * td_error(w, t) * m.z).at[t.s].add(-ALPHA * v[t.s]),
        )

    m.w, m.v = stepped(*stepped(m.w, m.v))
    m.z *= t.decay


def htd(m, t):
    z, y = t.rho * m.z.at[t.s].add(1), m.y.at[t.s].add(1)

    def stepped(weights, amount):
        weights += ALPHA * td_error(m.w, t) * z
        return weights.at[t.s].add(ALPHA * amount).at[t.s2].add(-ALPHA * t.discount * amount)

    m.w, m.v = stepped(m.w, jnp.vdot(z - y, m.v)), stepped(m.v, -jnp.vdot(y, m.v))
    m.z, m.y = t.decay * z, t.decay * y


def emphatic(m, t):
    z = t.rho * m.z.at[t.s].add(LAM + (1 - LAM) * m.followon)
    m.w, m.z = m.w + ALPHA * td_error(m.w, t) * z, t.decay * z
    m.followon = 1 + ~t.last * BETA * t.rho * m.followon


def variable_lambda(kept):
    def update(m, t):
        z = m.z.at[t.s].add(1)
        m.w, m.z = m.w + ALPHA * t.rho * td_error(m.w, t) * z, t.decay * kept(t.rho * B) * z

    return update


def greedy(values):
    best = values == values.max()
    return best / best.sum()


def expected_backup(kept):
    def update(m, t):
        pi = (1 - EPSILON) * greedy(m.w[t.s2]) + EPSILON * B
        error, z = t.r + t.discount * pi @ m.w[t.s2] - m.w[t.s, t.a], m.z.at[t.s, t.a].add(1)
        m.w, m.z = m.w + ALPHA * error * z, t.decay * kept(pi[t.a2]) * z

    return update


def qrc(m, t):
    error, v_x = t.r + t.discount * m.w[t.s2].max() - m.w[t.s, t.a], m.v[t.s, t.a]
    corrections = -ALPHA * t.discount * v_x * greedy(m.w[t.s2])
    m.w = m.w.at[t.s, t.a].add(ALPHA * error).at[t.s2].add(corrections)
    m.v = ((1 - ALPHA) * m.v).at[t.s, t.a].add(ALPHA * (error - v_x))


def plain(update, env, predicts, runs, steps):
    model, limit = env.model(), env.max_episode_steps
    start, shape = model.start_states[0], (model.num_states,) + (() if predicts else (4,))

    def step(carry, key):
        variables, s, a, age = carry
        m, (move, choice) = SimpleNamespace(**variables), jax.random.split(key)
        outcome = s, a, jax.random.categorical(move, jnp.log(model.probability[s, a]))
        s2, ended = model.next_state[outcome], model.terminated[outcome]
        last, a2 = ended | (age + 1 == limit), jax.random.randint(choice, (), 0, 4)
        t = SimpleNamespace(s=s, a=a, r=model.reward[outcome], s2=s2, a2=a2, last=last)
        t.rho, t.discount = jnp.asarray(TARGET)[a] / B, env.gamma * ~ended
        t.decay = ~last * env.gamma * LAM
        update(m, t)
        return (vars(m), jnp.where(last, start, s2), a2, jnp.where(last, 0, age + 1)), None

    def run(key):
        first, rest = jax.random.split(key)
        variables = dict.fromkeys("wvzy", jnp.zeros(shape)) | {"followon": jnp.ones(())}
        carry = variables, start, jax.random.randint(first, (), 0, 4), 0
        return jax.lax.scan(step, carry, jax.random.split(rest, steps))[0][0]["w"]

    sweep, keys = jax.jit(jax.vmap(run)), jax.random.split(jax.random.key(0), runs)
    return Job(lambda: abs(jax.device_get(sweep(keys))).mean(), runs * steps)


def ours(agent, env, runs, steps):
    study = rl.Study(env, agent, seeds=runs, steps=steps, bins=1, metrics=[], keep=["weights"])
    assert study.plan().engines == ("fused",)
    return Job(lambda: abs(study.run(progress=False, workers=1).data.weights).mean(), runs * steps)


def jobs(cls, settings, update, is_large):
    env = grid(LARGE if is_large else SMALL)
    if cls is rl.agents.QRC:
        agent = cls(ALPHA, policy=rl.policies.Uniform())
    else:
        target = np.tile(TARGET, (env.observation_space.size, 1))
        policy = target if cls.predicts else rl.policies.EpsilonGreedy(EPSILON)
        agent = cls(ALPHA, policy=policy, behavior=rl.policies.Uniform(), **{"lam": LAM} | settings)
    if is_large:
        return ours(agent, env, 32, 100_000), plain(update, env, cls.predicts, 16, 1000)
    return ours(agent, env, 1024, 4000), plain(update, env, cls.predicts, 128, 4000)


def capped_ratio(pi):
    return jnp.minimum(1, pi / B)


_A, _VARIABLE = rl.agents, rl.agents.VariableLambdaTD
CASES = {
    name: functools.partial(jobs, *case)
    for name, case in {
        "Proximal GTD2": (_A.ProximalGTD2, {}, proximal_gtd2),
        "HTD": (_A.HTD, {}, htd),
        "ETD(λ, β)": (_A.EmphaticTD, {"beta": BETA}, emphatic),
        "V-trace": (_VARIABLE, {"method": "vtrace"}, variable_lambda(capped_ratio)),
        "Tree backup, prediction": (
            _VARIABLE,
            {"method": "tree_backup"},
            variable_lambda(lambda pi: pi),
        ),
        "ABTD": (  # ξ is 1.4 at this ζ, and the plain form's decay already has a factor of λ
            _VARIABLE,
            {"method": "abtd"},
            variable_lambda(lambda pi: jnp.minimum(1.4 * pi, capped_ratio(pi)) / LAM),
        ),
        "Tree backup, control": (_A.TreeBackup, {}, expected_backup(lambda pi: pi)),
        "Retrace": (_A.Retrace, {}, expected_backup(capped_ratio)),
        "QRC": (_A.QRC, {}, qrc),
    }.items()
}
