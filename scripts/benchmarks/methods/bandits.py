"""Bernoulli bandits of 2 and 100 arms, and linear ones of 4 arms × 5 dimensions and 10 × 32.

What is learned is the mean regret of a step.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl_tab as rl
from scripts.benchmarks.methods import Job

RUNS, EXPLORATION = 128, 0.1


def thompson(key, state, pull):
    wins, losses = state
    arm = jax.random.beta(key, 1 + wins, 1 + losses).argmax()
    reward = pull(arm)
    return arm, (wins.at[arm].add(reward), losses.at[arm].add(1 - reward))


def kl_ucb(key, state, pull):
    wins, pulls = state
    tried = jnp.maximum(pulls, 1)
    bounds = rl.kernels.kl_upper_bound(wins / tried, jnp.log(jnp.maximum(pulls.sum(), 1)) / tried)
    arm = jnp.where(pulls == 0, jnp.inf, bounds).argmax()
    return arm, (wins.at[arm].add(pull(arm)), pulls.at[arm].add(1))


def exp3(key, state, pull):
    log_weights, unused = state
    arms = len(log_weights)
    chances = (1 - EXPLORATION) * jax.nn.softmax(log_weights) + EXPLORATION / arms
    arm = jax.random.choice(key, arms, p=chances)
    return arm, (log_weights.at[arm].add(EXPLORATION * pull(arm) / (chances[arm] * arms)), unused)


def plain_bernoulli(rule, means, steps, key):
    means = jnp.asarray(means)

    def step(state, key):
        act_key, pull_key = jax.random.split(key)
        arm, state = rule(
            act_key, state, lambda arm: jax.random.bernoulli(pull_key, means[arm]).astype(float)
        )
        return state, means.max() - means[arm]

    start = jnp.zeros(len(means)), jnp.zeros(len(means))
    return jax.lax.scan(step, start, jax.random.split(key, steps))[1].mean()


def plain_linear(samples, arms, dimensions, steps, key):
    """With Sherman and Morrison's update, so that no step inverts or factorizes a matrix."""
    truth_key, key = jax.random.split(key)
    truth = jax.random.normal(truth_key, (arms, dimensions))

    def step(state, key):
        weights, inverses = state
        context_key, noise_key, draw_key = jax.random.split(key, 3)
        x = jax.random.normal(context_key, (dimensions,)) / dimensions**0.5
        means, estimates, gains = truth @ x, weights @ x, inverses @ x
        variances = gains @ x
        luck = jax.random.normal(draw_key, (arms,)) if samples else 1
        arm = (estimates + jnp.sqrt(variances) * luck).argmax()
        error = means[arm] + jax.random.normal(noise_key) - estimates[arm]
        gain = gains[arm] / (1 + variances[arm])
        inverses = inverses.at[arm].add(-jnp.outer(gain, gains[arm]))
        return (weights.at[arm].add(error * gain), inverses), means.max() - means[arm]

    start = jnp.zeros((arms, dimensions)), jnp.tile(jnp.eye(dimensions), (arms, 1, 1))
    return jax.lax.scan(step, start, jax.random.split(key, steps))[1].mean()


def jobs(env, agent, plain, steps, more_runs):
    """Ours has `more_runs` times as many runs, so that both take about as long."""
    study = rl.Study(env, agent, seeds=more_runs * RUNS, steps=steps, bins=1, metrics=["regret"])
    batched = jax.jit(jax.vmap(partial(plain, steps)))
    keys = jax.random.split(jax.random.key(0), RUNS)
    return (
        Job(lambda: study.run(workers=1, progress=False).data.regret.mean(), study.runs * steps),
        Job(lambda: batched(keys).mean().block_until_ready(), RUNS * steps),
    )


def bernoulli(agent, rule, steps, is_large):
    means = np.linspace(0.5, 0.4, 100 if is_large else 2)
    env, plain = rl.envs.BernoulliBandit(means=means), partial(plain_bernoulli, rule, means)
    return jobs(env, agent, plain, steps[is_large], 8)


def linear(agent, samples, is_large):
    arms, dimensions, steps = (10, 32, 100) if is_large else (4, 5, 2000)
    plain = partial(plain_linear, samples, arms, dimensions)
    return jobs(rl.envs.LinearBandit(arms, dimensions), agent, plain, steps, 4)


CASES = {
    "BetaThompsonSampling": partial(
        bernoulli, rl.agents.BetaThompsonSampling(), thompson, (500, 15)
    ),
    "KLUCB": partial(bernoulli, rl.agents.KLUCB(), kl_ucb, (4000, 200)),
    "Exp3": partial(bernoulli, rl.agents.Exp3(), exp3, (8000, 1000)),
    "LinUCB": partial(linear, rl.agents.LinUCB(), False),
    "LinearThompsonSampling": partial(linear, rl.agents.LinearThompsonSampling(), True),
}
