"""Each tabular agent in its textbook form, under a plain jit(vmap(scan)), with our defaults.

An update takes the agent's variables `m` and a step `t`, and changes `m`. Prediction keeps one
column of values. `DENSE` names the forms that pass over all weights in a step.
"""

from types import SimpleNamespace

import jax
import jax.numpy as jnp

ALPHA, EPSILON, LAM, N = 0.1, 0.1, 0.9, 4


def error(m, t, future):
    return t.r + t.discount * future - m.w[t.s, t.a]


def step_toward(m, t, future):
    m.w = m.w.at[t.s, t.a].add(ALPHA * error(m, t, future))


def sarsa(m, t):
    step_toward(m, t, m.w[t.s2, t.a2])


def q_learning(m, t):
    step_toward(m, t, m.w[t.s2].max())


def expected_sarsa(m, t):
    step_toward(m, t, (1 - EPSILON) * m.w[t.s2].max() + EPSILON * m.w[t.s2].mean())


def differential_sarsa(m, t):
    delta = t.r - m.scalar + (t.discount > 0) * m.w[t.s2, t.a2] - m.w[t.s, t.a]
    m.w, m.scalar = m.w.at[t.s, t.a].add(ALPHA * delta), m.scalar + 0.01 * delta


def double_q_learning(m, t):
    which = jax.random.bernoulli(t.key).astype(int)
    future = m.pair[1 - which, t.s2, m.pair[which, t.s2].argmax()]
    change = ALPHA * (t.r + t.discount * future - m.pair[which, t.s, t.a])
    m.pair, m.w = m.pair.at[which, t.s, t.a].add(change), m.w.at[t.s, t.a].add(change / 2)


def dyna_q(m, t):
    q_learning(m, t)
    m.tried = m.tried.at[m.length].set(t.s * m.w.shape[1] + t.a)
    m.length += m.model[t.s, t.a, 0] == 0
    m.model = m.model.at[t.s, t.a].set(jnp.array([1, t.r, t.discount, t.s2]))
    for place in jax.random.randint(t.key, (5,), 0, m.length):
        s, a = jnp.divmod(m.tried[place], m.w.shape[1])
        _, r, discount, s2 = m.model[s, a]
        q_learning(m, SimpleNamespace(s=s, a=a, r=r, discount=discount, s2=s2.astype(int)))


def follow(m, t, change, decay):
    m.w, m.z = m.w + change * m.z, jnp.where(t.last, 0, t.discount * decay) * m.z


def sarsa_lambda(m, t):
    m.z = m.z.at[t.s, t.a].add(1)
    follow(m, t, ALPHA * error(m, t, m.w[t.s2, t.a2]), LAM)


def watkins(m, t):
    best = m.w[t.s2].max()
    m.z = m.z.at[t.s, t.a].add(1)
    follow(m, t, ALPHA * error(m, t, best), LAM * (m.w[t.s2, t.a2] == best))


def true_online(m, t):
    shift, future = m.w[t.s, t.a] - m.scalar, m.w[t.s2, t.a2]
    m.z = m.z.at[t.s, t.a].add(1 - ALPHA * m.z[t.s, t.a])
    follow(m, t, ALPHA * (error(m, t, future) + shift), LAM)
    m.w, m.scalar = m.w.at[t.s, t.a].add(-ALPHA * shift), jnp.where(t.last, 0, future)


def emphatic(m, t):
    m.z = m.z.at[t.s, t.a].add(1 + m.scalar)
    m.scalar = jnp.where(t.last, 0, t.discount * (1 + m.scalar))
    follow(m, t, ALPHA * error(m, t, m.w[t.s2, t.a2]), t.zero)


def gradient_td(corrected, pull):
    def update(m, t):
        m.z = m.z.at[t.s, 0].add(1)
        delta, v_x, v_z = error(m, t, m.w[t.s2, 0]), m.v[t.s, 0], jnp.vdot(m.v, m.z)
        m.v = ((1 - ALPHA * pull) * m.v + ALPHA * delta * m.z).at[t.s, 0].add(-ALPHA * v_x)
        if not corrected:
            m.w = m.w.at[t.s, 0].add(ALPHA * v_x)
        follow(m, t, ALPHA * delta * corrected, t.zero)
        m.w = m.w.at[t.s2, 0].add(-ALPHA * t.discount * v_z)

    return update


def lstd(m, t):
    x, x2 = jax.nn.one_hot(jnp.array([t.s, t.s2]), len(m.w))
    right, left = m.inverse @ x, (x - t.discount * x2) @ m.inverse
    m.inverse -= jnp.outer(right, left) / (1 + left @ x)
    m.v = m.v.at[t.s, 0].add(t.r)
    m.w = m.inverse @ m.v


def actor_critic(lam, held):
    def update(m, t):
        delta, importance = t.r + t.discount * m.v[t.s2, 0] - m.v[t.s, 0], 1 - m.scalar
        score = jax.nn.one_hot(t.a, m.w.shape[1]) - jax.nn.softmax(m.w[t.s])
        m.z, m.critic_z = m.z.at[t.s].add(importance * score), m.critic_z.at[t.s].add(1)
        changes = ALPHA * delta * m.z, ALPHA * delta * m.critic_z
        if held:
            pending = m.pair[0] + changes[0], m.pair[1, :, :1] + changes[1]
            changes = [t.last * part for part in pending]
            m.pair = ~t.last * jnp.stack(jnp.broadcast_arrays(*pending))
        decay = jnp.where(t.last, 0, t.discount * (lam + t.zero))
        m.w, m.v = m.w + changes[0], m.v + changes[1]
        m.z, m.critic_z = decay * m.z, decay * m.critic_z
        m.scalar = jnp.where(t.last, 0, 1 - importance * t.discount)

    return update


def whole_returns(lam, averaged):
    """An episode's steps in a buffer, and a backward pass over it when the episode ends."""

    def update(m, t):
        entry = t.s * m.w.shape[1] + t.a
        m.buffer = m.buffer.at[m.length].set(jnp.array([entry, t.r, t.discount, m.w[t.s2, t.a2]]))
        m.first = m.first.at[entry].min(m.length)

        def back(now):
            k, w, counts, first, later = now
            entry, r, discount, future = m.buffer[k]
            entry, target = entry.astype(int), r + discount * ((1 - lam) * future + lam * later)
            counted = first[entry] == k
            counts = counts.at[entry].add(counted)
            size = counted / jnp.maximum(counts[entry], 1) if averaged else ALPHA
            first = first.at[entry].set(jnp.where(counted, len(m.buffer), first[entry]))
            return k - 1, w.at[entry].add(size * (target - w[entry])), counts, first, target

        begin = jnp.where(t.last, m.length, -1), m.w.ravel(), m.counts, m.first, m.w[t.s2, t.a2]
        _, w, m.counts, m.first, _ = jax.lax.while_loop(lambda now: now[0] >= 0, back, begin)
        m.w, m.length = w.reshape(m.w.shape), jnp.where(t.last, 0, m.length + 1)

    return update


def n_step(m, t):
    m.window = jnp.roll(m.window, 1, 0).at[0].set(jnp.array([t.s, t.a, t.r, t.discount]))
    m.length = jnp.minimum(m.length + 1, N)
    targets = [m.w[t.s2, t.a2]]
    for _, _, r, discount in m.window:
        targets.append(r + discount * targets[-1])
    for age in reversed(range(N)):
        due = (age < m.length) & (t.last | (age == N - 1))
        s, a = m.window[age, :2].astype(int)
        m.w = m.w.at[s, a].add(due * ALPHA * (targets[age + 1] - m.w[s, a]))
    m.length = jnp.where(t.last, 0, m.length)


def adp(optimistic):
    def update(m, t):
        m.tries, m.v = m.tries.at[t.s, t.a].add(1), m.v.at[t.s, t.a].add(t.r)
        m.moves = m.moves.at[t.s, t.a, t.s2].add(t.discount)
        for _ in range(10):
            backed_up = (m.v + m.moves @ m.w.max(1)) / jnp.maximum(m.tries, 1)
            m.w = jnp.where(m.tries < 5, 2, backed_up) if optimistic else backed_up

    return update


def sample_average(m, t):
    m.tries = m.tries.at[t.s, t.a].add(1)
    m.w = m.w.at[t.s, t.a].add((t.r - m.w[t.s, t.a]) / m.tries[t.s, t.a])


def thompson(m, t):
    m.tries = m.tries.at[t.s, t.a].add(1)
    m.w = m.w.at[t.s, t.a].add((t.r - m.w[t.s, t.a]) / (m.tries[t.s, t.a] + 1))


def gradient_bandit(m, t):
    m.tries = m.tries.at[t.s, 0].add(1)
    m.v = m.v.at[t.s, 0].add((t.r - m.v[t.s, 0]) / m.tries[t.s, 0])
    score = jax.nn.one_hot(t.a, m.w.shape[1]) - jax.nn.softmax(m.w[t.s])
    m.w = m.w.at[t.s].add(ALPHA * (t.r - m.v[t.s, 0]) * score)


def epsilon_greedy(key, m, s, epsilon=EPSILON):
    explore, pick = jax.random.split(key)
    allowed = (m.w[s] == m.w[s].max()) | (jax.random.uniform(explore) < epsilon)
    return jax.random.categorical(pick, jnp.where(allowed, 0.0, -jnp.inf))


def greedy(key, m, s):
    return epsilon_greedy(key, m, s, 0)


def softmax(key, m, s):
    return jax.random.categorical(key, m.w[s])


def posterior_draw(key, m, s):
    return (m.w[s] + jax.random.normal(key, m.w[s].shape) / jnp.sqrt(m.tries[s] + 1)).argmax()


# By agent: its update, how it acts (None predicts), and the variables that it needs beside `w`.
_RETURNS = "buffer length first counts"
FORMS = {
    "TD": (sarsa, None, ""),
    "Sarsa": (sarsa, epsilon_greedy, "ahead"),
    "QLearning": (q_learning, epsilon_greedy, ""),
    "ExpectedSarsa": (expected_sarsa, epsilon_greedy, ""),
    "DoubleQLearning": (double_q_learning, epsilon_greedy, "pair"),
    "DifferentialSarsa": (differential_sarsa, epsilon_greedy, "scalar ahead"),
    "DynaQ": (dyna_q, epsilon_greedy, "model tried length"),
    "NStepTD": (n_step, None, "window length"),
    "NStepSarsa": (n_step, epsilon_greedy, "window length ahead"),
    "ActionValueBandit": (sample_average, epsilon_greedy, "tries"),
    "GradientBandit": (gradient_bandit, softmax, "tries v"),
    "ThompsonSampling": (thompson, posterior_draw, "tries"),
    "LSTD": (lstd, None, "inverse v"),
    "PassiveADP": (adp(False), None, "tries v moves"),
    "ActiveADP": (adp(True), greedy, "tries v moves"),
    "MonteCarlo": (whole_returns(1, True), None, _RETURNS),
    "MonteCarloControl": (whole_returns(1, True), epsilon_greedy, _RETURNS + " ahead"),
    "LambdaReturn": (whole_returns(LAM, False), None, _RETURNS),
    "LambdaReturnSarsa": (whole_returns(LAM, False), epsilon_greedy, _RETURNS + " ahead"),
    "TDLambda": (sarsa_lambda, None, "z"),
    "SarsaLambda": (sarsa_lambda, epsilon_greedy, "z ahead"),
    "WatkinsQLambda": (watkins, epsilon_greedy, "z ahead"),
    "TrueOnlineTD": (true_online, None, "z scalar"),
    "TrueOnlineSarsa": (true_online, epsilon_greedy, "z scalar ahead"),
    "EmphaticTD": (emphatic, None, "z scalar"),
    "GTD2": (gradient_td(False, 0), None, "z v"),
    "TDC": (gradient_td(True, 0), None, "z v"),
    "TDRC": (gradient_td(True, 1), None, "z v"),
    "ActorCritic": (actor_critic(0, False), softmax, "z critic critic_z scalar"),
    "Reinforce": (actor_critic(1, True), softmax, "z critic critic_z scalar pair"),
}
DENSE = {name for name, form in FORMS.items() if "z" in form[2].split()}


def first_variables(names, states, actions, limit):
    table = jnp.zeros((states, actions))
    makers = {
        **dict.fromkeys(("w", "z", "v", "tries", "priority"), lambda: table),
        "critic_z": lambda: table[:, :1],
        "scalar": lambda: 0.0,
        "length": lambda: 0,
        "pair": lambda: jnp.stack([table, table]),
        "model": lambda: jnp.zeros((states, actions, 4)),
        "tried": lambda: jnp.zeros(table.size + 1, int),
        "window": lambda: jnp.zeros((N, 4)),
        "buffer": lambda: jnp.zeros((limit, 4)),
        "first": lambda: jnp.full(table.size, limit),
        "counts": table.ravel,
        "inverse": lambda: 100 * jnp.eye(states),
        "moves": lambda: jnp.zeros((states, actions, states)),
    }
    variables = {name: makers[name]() for name in ("w", *names) if name in makers}
    return variables | ({"v": table[:, :1]} if "critic" in names else {})


def make_job(name, env, runs, steps, forms=FORMS):
    """A job that gives the final weights of each run."""
    (update, choose, names), model, limit = forms[name], env.model(), env.max_episode_steps
    names, start = names.split(), model.start_states[0]

    def act(key, m, s):
        return (
            jax.random.randint(key, (), 0, env.num_actions) if choose is None else choose(key, m, s)
        )

    def step(zero, carry, key):
        variables, s, a, age = carry
        m, keys = SimpleNamespace(**variables), jax.random.split(key, 4)
        outcome = s, a, jax.random.categorical(keys[0], jnp.log(model.probability[s, a]))
        s2, ended = model.next_state[outcome], model.terminated[outcome]
        last, a2 = ended | (age + 1 == limit), act(keys[1], m, s2)
        t = SimpleNamespace(s=s, s2=s2, r=model.reward[outcome], last=last, key=keys[2], zero=zero)
        t.discount, (t.a, t.a2) = env.gamma * ~ended, (0, 0) if choose is None else (a, a2)
        update(m, t)
        s = jnp.where(last, start, s2)
        a = jnp.where(last, act(keys[3], m, s), a2) if "ahead" in names else act(keys[3], m, s)
        return (vars(m), s, a, jnp.where(last, 0, age + 1)), None

    def run(key, zero):  # `zero` stands for a λ of 0 that is a setting, as ours is, not a constant
        first, rest = jax.random.split(key)
        columns = 1 if choose is None else env.num_actions
        variables = first_variables(names, model.num_states, columns, limit)
        carry = variables, start, act(first, SimpleNamespace(**variables), start), 0
        keys = jax.random.split(rest, steps)
        return jax.lax.scan(lambda carry, key: step(zero, carry, key), carry, keys)[0][0]["w"]

    sweep, keys = jax.jit(jax.vmap(run, (0, None))), jax.random.split(jax.random.key(0), runs)
    return lambda: jax.device_get(sweep(keys, 0.0))
