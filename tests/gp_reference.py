"""The batch GPTD posterior in float64 NumPy, with H, A and Σ written out as in the papers."""

import numpy as np
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits


def gaussian(variance, length):
    def covariance(left, right):
        distances = ((left[:, None] - right[None]) ** 2).sum(-1)
        return variance * np.exp(-distances / (2 * length**2))

    return covariance


def episodes_of(transitions, point=lambda s, a: s):
    """A run's episodes as (points, rewards). One that did not terminate has a point to spare."""
    episodes, points, rewards = [], [], []
    for t in transitions:
        points.append(point(t.s, t.a))
        rewards.append(t.r)
        if t.last or t is transitions[-1]:
            points += [] if t.terminated else [point(t.s2, t.a2)]
            episodes.append((np.reshape(points, (len(points), -1)).astype(float), rewards))
            points, rewards = [], []
    return episodes


@threadpool_limits.wrap(1)  # on matrices this small, further threads only spin
def sparse_posterior(k, episodes, queries, gamma, noise, noise_model, threshold, capacity):
    """The means and the variances at `queries`, and the dictionary."""
    points = np.concatenate([points for points, _ in episodes])
    dictionary, rows = points[:0], np.zeros((len(points), capacity))
    for x, row in zip(points[:, None], rows, strict=True):
        alike, size = k(dictionary, x)[:, 0], len(dictionary)
        a = np.linalg.solve(k(dictionary, dictionary), alike)
        if k(x, x).item() - alike @ a > threshold and size < capacity:
            dictionary, row[size] = np.concatenate([dictionary, x]), 1
        else:
            row[:size] = a
    shapes = [(len(rewards), len(points)) for points, rewards in episodes]
    H = block_diag(*(np.eye(*shape) - gamma * np.eye(*shape, 1) for shape in shapes))
    Sigma = noise**2 * (H @ H.T if noise_model == "monte_carlo" else np.eye(len(H)))
    HA = H @ rows[:, : len(dictionary)]
    solved = np.linalg.solve(HA @ k(dictionary, dictionary) @ HA.T + Sigma, HA).T
    alpha, C = solved @ np.concatenate([rewards for _, rewards in episodes]), solved @ HA
    across = k(dictionary, queries)
    variance = np.diag(k(queries, queries)) - (across * (C @ across)).sum(0)
    return alpha @ across, variance, dictionary
