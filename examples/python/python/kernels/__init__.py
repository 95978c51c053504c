"""Kernels that take any tensor with `__dlpack__`. Give a result to your library's `from_dlpack`."""

from ._native import (
    advect,
    gaussian_sum,
    gaussian_sum_backward,
    gaussian_sum_backward_f64,
    gaussian_sum_f64,
    velocity,
)

__all__ = [
    "advect",
    "gaussian_sum",
    "gaussian_sum_backward",
    "gaussian_sum_backward_f64",
    "gaussian_sum_f64",
    "velocity",
]
