"""The libraries that make tensors. A test is skipped if its library or its device is missing."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

# JAX would take most of the GPU's memory for itself.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@dataclass
class Library:
    from_numpy: Callable[[Any], Any]
    from_dlpack: Callable[[Any], Any]
    to_numpy: Callable[[Any], Any]


def torch_on(device: str) -> Any:
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return torch


def cupy_on_gpu() -> Any:
    cupy = pytest.importorskip("cupy")
    if not cupy.is_available():
        pytest.skip("CuPy has no GPU")
    return cupy


def library(name: str, device: str) -> Library:
    if name == "torch":
        torch = torch_on(device)
        return Library(
            lambda a: torch.tensor(a, device=device), torch.from_dlpack, lambda t: t.cpu().numpy()
        )
    if name == "cupy":
        cupy = cupy_on_gpu()
        return Library(cupy.asarray, cupy.from_dlpack, cupy.asnumpy)
    jax = pytest.importorskip("jax")
    try:
        place = jax.devices(device)[0]
    except RuntimeError:
        pytest.skip("JAX has no GPU")
    return Library(lambda a: jax.device_put(a, place), jax.numpy.from_dlpack, np.asarray)
