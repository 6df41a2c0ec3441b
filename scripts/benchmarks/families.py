"""One environment and agent of each family, as a study file's tables. Two are a user's own."""

import jax
import jax.numpy as jnp

import jaxrl_tab as rl


class Corridor(rl.Environment):
    """Written with plain JAX, as a user would."""

    observation_space, num_actions = rl.Discrete(20), 2

    def reset(self, key):
        state = jax.random.randint(key, (), 0, 5)
        return state, state

    def step(self, key, state, action):
        slip, noise = jax.random.split(key)
        state = jnp.maximum(
            state + jnp.where(jax.random.bernoulli(slip, 0.1), 0, 2 * action - 1), 0
        )
        return state, state, jax.random.normal(noise) - 1, state == 19


class SoftQ(rl.Agent):
    """Likewise."""

    alpha: float = 0.1

    def init(self, env, key):
        return jnp.zeros((env.observation_space.size, env.num_actions))

    def act(self, env, state, key, observation, clock):
        action = jax.random.categorical(key, state[observation])
        return rl.Decision(action, jax.nn.softmax(state[observation])[action])

    def learn(self, env, state, key, step):
        entry = step.observation, step.action
        target = step.reward + step.discount * state[step.next_observation].max()
        return state.at[entry].add(self.alpha * (target - state[entry]))

    def weights(self, state):
        return state


FAMILIES = {
    "one-step": ("CliffWalking", 'name = "QLearning"'),
    "traces, tiles": ("MountainCar", 'name = "SarsaLambda"\nfeatures = "TileCoding"'),
    "n-step": ("WindyGridworld", 'name = "NStepSarsa"'),
    "Monte Carlo": ("Blackjack", 'name = "MonteCarloControl"'),
    "model-based": ("World4x3", 'name = "ActiveADP"'),
    "dense features": ("MountainCar", 'name = "Sarsa"\nfeatures = "Fourier"'),
    "a user's own": (f"{__name__}:Corridor", f'name = "{__name__}:SoftQ"'),
}


def study_file(family, budget, seeds):
    env, agent = FAMILIES[family]
    task = f'name = "{env}"\nmax_episode_steps = 50'
    return f"seeds = {seeds}\n{budget}\nbins = 10\n[env]\n{task}\n[agent]\n{agent}\n"
