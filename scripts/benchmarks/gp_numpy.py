"""GPTD in the maze, and the octopus arm, in vectorized NumPy, one seed at a time.

Each is written to be fast: buffers are reused, scalar work is in plain Python, and nothing is
recorded. The tests check that they compute what the package does.
"""

import math

import numpy as np


class GPTD:
    """The Monte Carlo model with a Gaussian covariance, in float32. L⁻¹ is kept, not solved for."""

    def __init__(self, capacity, variance, length, noise=1.0, threshold=0.1):
        self.variance, self.sharpness = variance, np.float32(-0.5 / length**2)
        self.noise, self.threshold, self.size = noise**2, threshold, 0
        self.points = np.zeros((2, capacity), np.float32)
        self.whitening = np.zeros((capacity, capacity), np.float32)
        self.root = np.zeros_like(self.whitening)
        self.mean = np.zeros(capacity, np.float32)
        self.spread = np.eye(capacity, dtype=np.float32)
        self.outer = np.empty_like(self.spread)

    def features(self, x, y):
        offsets = self.points - np.array(((x,), (y,)), np.float32)
        offsets *= offsets
        alike = self.variance * np.exp((offsets[0] + offsets[1]) * self.sharpness)
        features = self.whitening.dot(alike)
        size, novelty = self.size, self.variance - float(features.dot(features))
        if novelty > self.threshold and size < len(features):
            features += self.whitening.dot(alike - self.root.dot(features))
            length = math.sqrt(self.variance - features.dot(features))
            shares = features.dot(self.whitening)
            shares += (features - shares.dot(self.root)).dot(self.whitening)
            shares[size] = -1
            self.whitening[size] = shares / -length
            self.points[:, size], features[size], self.size = (x, y), length, size + 1
            self.root[size] = features
        return features

    def begin(self, point):
        self.here, self.gain = self.features(*point), np.zeros_like(self.mean)
        self.error = self.decay = 0.0

    def learn(self, reward, discount, point):
        there = self.features(*point) if discount else 0.0
        difference, inherited = self.here - discount * there, self.decay * self.gain
        self.gain = gain = inherited + self.spread.dot(difference)
        self.error = self.decay * self.error + reward - float(difference.dot(self.mean))
        variance = float(difference.dot(gain + inherited)) + self.noise * (1 + discount**2)
        variance -= self.decay * self.noise * self.last_discount if self.decay else 0
        self.mean += gain * (self.error / variance)
        self.spread -= np.dot(gain[:, None], (gain / variance)[None], out=self.outer)
        self.here, self.decay = there, discount * self.noise / variance
        self.last_discount = discount


def maze_step(x, y, angle):
    """The default maze's next position, and whether it is in the goal."""
    to_x, to_y = x + 0.1 * math.cos(angle), y + 0.1 * math.sin(angle)
    walled = (y < 0.5) != (to_y < 0.5) and x + (to_x - x) * (0.5 - y) / (to_y - y) <= 0.6
    if walled or not (0 <= to_x <= 1 and 0 <= to_y <= 1):
        return x, y, False
    return to_x, to_y, to_x <= 0.2 and to_y >= 0.8


def run_maze(seed, steps, learner):
    """Let `learner` evaluate the uniform policy."""
    rng, age = np.random.default_rng(seed), 0
    angles = np.radians(45 * rng.integers(8, size=steps) + rng.uniform(-30, 30, steps))
    for angle in angles.tolist():
        if age == 0:
            learner.begin((x := 0.1, y := 0.1))
        x, y, arrived = maze_step(x, y, angle)
        learner.learn(-1.0, 0.0 if arrived else 0.95, (x, y))
        age = 0 if arrived else (age + 1) % 200
    return learner


# A point or a vector in the plane is a complex number. Masses 0-10 are upper, and 11-21 lower.
_HALF_WIDTH = 0.430283125 - 0.00618185 * np.arange(11)
_UPPER = 0.001974575 + 0.897315 * np.arange(11) + 1j * _HALF_WIDTH
_REST = np.concatenate([_UPPER, _UPPER.conj()])
_MASS = np.tile(
    [
        *(0.675233, 0.675233, 0.668952, 0.662704, 0.656490, 0.650311),
        *(0.644169, 0.638064, 0.631997, 0.625970, 0.619984),
    ],
    2,
)
_HUB, _RADIUS = _UPPER[0].real, _HALF_WIDTH[0]
_ONE, _I = np.eye(22, dtype=complex), np.arange(10)
# Rows: the upper, lower and transverse muscles, then each compartment's two diagonals.
_SPANS = (
    _ONE[np.r_[_I + 1, _I + 12, _I + 12, _I + 12, _I + 1]]
    - _ONE[np.r_[_I, _I + 11, _I + 1, _I, _I + 11]]
)
_FREE = np.r_[_I + 1, _I + 12]
_SPREAD = np.concatenate([-_SPANS, _ONE[_FREE]]).T / _MASS[:, None]
_LENGTH = abs(_SPANS[:30] @ _REST)
_WIDTH = 2 * _HALF_WIDTH[1:]
_SIZE = np.r_[np.tile(_WIDTH**2, 2) / (2 * _LENGTH[:20]), _WIDTH]
_AREA = ((_SPANS[30:40] @ _REST).conj() * (_SPANS[40:] @ _REST)).imag / 2


def _place_base(state):
    angle, spin = state[22].real, state[45].real
    spoke = _RADIUS * complex(math.cos(angle), math.sin(angle))
    state[0], state[11] = _HUB + spoke, _HUB - spoke
    state[23], state[34] = 1j * spin * spoke, -1j * spin * spoke
    return spoke


def _slope(state, turn, stiffness):
    """`state` is the 22 positions and the base's angle, then their rates."""
    spoke, position, velocity = _place_base(state), state[:22], state[23:45]
    spans = _SPANS.dot(position)
    length = abs(spans[:30])
    unit = spans[:30] / length
    back = unit.conj()
    stretch = np.maximum(length / _LENGTH - 0.1, 0)
    tension = _SIZE * (stiffness * stretch + (back * _SPANS[:30].dot(velocity)).real)
    falling, rising = spans[30:40], spans[40:]
    area = (falling.conj() * rising).imag / 2
    shortfall = 10 * (_AREA - abs(area))
    pressure = 1j * np.copysign(np.sqrt(abs(shortfall)), area * shortfall)
    parts = (back[:20] * velocity[_FREE]).view(float)
    parts *= -abs(parts)
    parts[::2] *= 0.4
    drag = parts.view(complex) * unit[:20]
    forces = np.concatenate([tension * unit, pressure * rising, -pressure * falling, drag])
    acceleration = _SPREAD.dot(forces) - 0.01j * (position.imag >= 5)
    torque = (
        0.025 * turn + _MASS[0] * (spoke.conjugate() * (acceleration[0] - acceleration[11])).imag
    )
    return np.concatenate([state[23:], acceleration, (torque / (2 * _MASS[0] * _RADIUS**2),)])


def arm_reset():
    return np.concatenate([_REST, [math.pi / 2], np.zeros(23)])


def arm_step(state, action, target=6 + 5j):
    """The default arm's next state, and whether it holds the target."""
    turn, stiffness = (action == 0) - (action == 1), np.full(30, 0.04)
    if action >= 2:
        half, kind = divmod(action - 2, 3)
        stiffness[(0, 20, 10)[kind] + 5 * half :][:5] += 0.1
    for _ in range(25):
        first = _slope(state, turn, stiffness)
        second = _slope(state + 0.1 * first, turn, stiffness)
        third = _slope(state + 0.1 * second, turn, stiffness)
        fourth = _slope(state + 0.2 * third, turn, stiffness)
        state = state + 0.2 / 6 * (first + 2 * (second + third) + fourth)
    _place_base(state)
    corners = state[np.stack([_I, _I + 1, _I + 12, _I + 11, _I])] - target
    return state, bool((abs(np.angle(corners[1:] / corners[:-1]).sum(0)) > math.pi).any())


def run_arm(seed, steps):
    """Take uniformly random actions."""
    state = arm_reset()
    for action in np.random.default_rng(seed).integers(8, size=steps).tolist():
        state, touched = arm_step(state, action)
        state = arm_reset() if touched else state
    return state
