import jax
import numpy as np

import jaxrl_tab as rl
from jaxrl_tab.envs.cat_and_mouse import Positions
from tests.support import KEY

CORRIDOR = rl.envs.CatAndMouse("#########\n#.......#\n#########")
EAST, WEST = 2, 6
step = jax.jit(jax.vmap(CORRIDOR.step, (0, None, None)))


def outcomes(mouse, cat, cheese, action):
    _, state, reward, _ = step(jax.random.split(KEY, 300), Positions(mouse, cat, cheese), action)
    return [sorted(set(np.asarray(part).tolist())) for part in (*state, reward)]


def test_ticks_by_hand():
    assert outcomes(0, 6, 3, WEST) == [[0], [5], [3], [-1]]
    assert outcomes(2, 6, 3, EAST) == [[3], [5], [0, 1, 2, 4, 6], [50]]
    assert outcomes(2, 4, 3, EAST) == [[0, 1, 2, 4, 5, 6], [3], [3], [-100]]
    assert outcomes(2, 3, 6, EAST) == [[0, 1, 2, 4, 5], [3], [6], [-100]]


def test_observations_are_equal_exactly_when_the_sights_are():
    env = rl.envs.CatAndMouse()
    observations, positions = jax.device_get(
        jax.jit(jax.vmap(env.reset))(jax.random.split(KEY, 3000))
    )
    walls = np.array([[cell == "#" for cell in row] for row in env.map.split()])
    cells, sights = np.argwhere(~walls), []
    offsets = np.array(
        [(d, r) for d in range(-2, 3) for r in range(-2, 3) if 0 < abs(d) + abs(r) < 3]
    )
    for mouse, cat, cheese in zip(*positions, strict=True):
        assert len({mouse, cat, cheese}) == 3
        codes = walls.astype(int)
        codes[*cells[cheese]], codes[*cells[cat]] = 2, 3
        sights.append(codes[*((cells[mouse] + offsets) % walls.shape).T].tobytes())
    assert (
        len(set(zip(sights, observations, strict=True)))
        == len(set(sights))
        == len(set(observations))
    )


def test_the_learning_mouse_is_eaten_less_than_half_as_often():
    def eaten(epsilon):
        agent = rl.agents.QLearning(alpha=0.1, policy=rl.policies.EpsilonGreedy(epsilon))
        return rl.run(rl.envs.CatAndMouse(), agent, KEY, steps=150_000, bins=5).metrics["eaten"][-1]

    assert 0 < eaten(0.1) < eaten(1.0) / 2
