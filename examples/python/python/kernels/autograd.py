"""The Gaussian sum as an operation of PyTorch's, whose backward pass is tilefuse's gradient."""

from typing import Any

import torch
from torch.autograd.function import once_differentiable

import kernels


class GaussianSum(torch.autograd.Function):
    """DLPack carries no gradients, so each tensor is detached on its way to a kernel."""

    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, y: torch.Tensor, weights: torch.Tensor, gamma: float
    ) -> torch.Tensor:
        ctx.save_for_backward(x, y, weights)
        ctx.gamma = gamma
        kernel = kernels.gaussian_sum_f64 if x.dtype == torch.float64 else kernels.gaussian_sum
        return torch.from_dlpack(kernel(x.detach(), y.detach(), weights.detach(), gamma))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, cotangent: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        x, y, weights = (saved.detach() for saved in ctx.saved_tensors)
        is_f64 = x.dtype == torch.float64
        kernel = kernels.gaussian_sum_backward_f64 if is_f64 else kernels.gaussian_sum_backward
        gradients = kernel(x, y, weights, ctx.gamma, cotangent.detach())
        return *map(torch.from_dlpack, gradients), None


def gaussian_sum(
    x: torch.Tensor, y: torch.Tensor, weights: torch.Tensor, gamma: float
) -> torch.Tensor:
    """For each `x`, the sum of `weight * exp(-gamma * |x - y|^2)` over all `y`."""
    return GaussianSum.apply(x, y, weights, gamma)
