"""Inputs, and the kernels as NumPy would have them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
CORE = 0.01


def random(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(shape).random(shape, dtype=np.float32)


def velocity(points: Floats, segments: Floats) -> Any:
    point = points.astype(np.float64)[..., None, :]
    a, b = point - segments[:, 0:3], point - segments[:, 3:6]
    la, lb = np.linalg.norm(a, axis=-1), np.linalg.norm(b, axis=-1)
    scale = (la + lb) / (la * lb * (la * lb + (a * b).sum(-1)) + CORE)
    return (np.cross(a, b) * (segments[:, 6] / (4 * np.pi) * scale)[..., None]).sum(-2)


def gaussian_sum(x: Floats, y: Floats, weights: Floats, gamma: float) -> Any:
    return np.exp(-gamma * ((x[:, None] - y) ** 2).sum(-1)) @ weights


def assert_close(found: Any, expected: Any) -> None:
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
