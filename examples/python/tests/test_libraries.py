"""The kernels on the tensors of PyTorch, JAX and CuPy, on the CPU and on a GPU."""

import gc

import kernels
import numpy as np
import pytest
import reference
from libraries import Library, library, torch_on
from reference import CORE, assert_close, random

POINTS, SEGMENTS = random(300, 3), random(9, 7)
DEVICES = ["cpu", "cuda"]


@pytest.fixture(params=["torch-cpu", "torch-cuda", "jax-cpu", "jax-cuda", "cupy-cuda"])
def lib(request: pytest.FixtureRequest) -> Library:
    return library(*request.param.split("-"))


def test_a_result_is_on_the_device_of_the_inputs(lib: Library) -> None:
    points = lib.from_numpy(POINTS)
    result = kernels.velocity(points, lib.from_numpy(SEGMENTS), CORE)
    assert result.__dlpack_device__() == points.__dlpack_device__()
    assert_close(np.from_dlpack(result, device="cpu"), reference.velocity(POINTS, SEGMENTS))
    found = lib.from_dlpack(result)
    del result
    gc.collect()
    kernels.velocity(points + 1, lib.from_numpy(SEGMENTS), CORE)
    assert_close(lib.to_numpy(found), reference.velocity(POINTS, SEGMENTS))


def test_strided_and_empty_tensors(lib: Library) -> None:
    wide, turned = random(300, 5), random(7, 9)
    for rows in [slice(1, None, 2), slice(0)]:
        result = kernels.velocity(lib.from_numpy(wide)[rows, 1:4], lib.from_numpy(turned).T, CORE)
        expected = reference.velocity(wide[rows, 1:4], turned.T)
        assert_close(lib.to_numpy(lib.from_dlpack(result)), expected)


def test_an_update_leaves_the_callers_tensor(lib: Library) -> None:
    points = lib.from_numpy(POINTS)
    moved = lib.from_dlpack(kernels.advect(points, lib.from_numpy(SEGMENTS), CORE, 0.1, 1))
    assert_close(lib.to_numpy(moved), POINTS + 0.1 * reference.velocity(POINTS, SEGMENTS))
    assert (lib.to_numpy(points) == POINTS).all()


def test_a_result_is_an_input(lib: Library) -> None:
    segments = lib.from_numpy(SEGMENTS)
    same = kernels.advect(lib.from_numpy(POINTS), segments, CORE, 0.0, 1)
    found = lib.from_dlpack(kernels.velocity(same, segments, CORE))
    assert_close(lib.to_numpy(found), reference.velocity(POINTS, SEGMENTS))


def test_arguments_on_two_devices_are_refused() -> None:
    points = torch_on("cuda").tensor(POINTS, device="cuda")
    with pytest.raises(ValueError, match="CPU"):
        kernels.velocity(points, SEGMENTS, CORE)


@pytest.mark.parametrize("device", DEVICES)
def test_gradcheck(device: str) -> None:
    torch = torch_on(device)
    from kernels.autograd import gaussian_sum

    inputs = [
        torch.tensor(one, dtype=torch.float64, device=device, requires_grad=True)
        for one in (random(6, 3), random(5, 3), random(5))
    ]
    assert torch.autograd.gradcheck(gaussian_sum, (*inputs, 2.0))


@pytest.mark.parametrize("device", DEVICES)
def test_the_backward_pass_matches_pytorchs(device: str) -> None:
    torch = torch_on(device)
    from kernels.autograd import gaussian_sum

    x = torch.tensor(POINTS, device=device, requires_grad=True)
    weights = torch.tensor(random(300), device=device)
    plain = torch.exp(-2.0 * ((x[:, None] - x) ** 2).sum(-1)) @ weights
    # The cotangent of a sum has a stride of 0.
    (found,) = torch.autograd.grad(gaussian_sum(x, x, weights, 2.0).sum(), x)
    torch.testing.assert_close(found, torch.autograd.grad(plain.sum(), x)[0], rtol=1e-3, atol=1e-3)


def test_a_tensor_that_means_more_than_its_memory_is_refused() -> None:
    torch = torch_on("cpu")
    with pytest.raises(ValueError, match="detach"):
        kernels.velocity(torch.tensor(POINTS, requires_grad=True), SEGMENTS, CORE)
    forward, points = torch.autograd.forward_ad, torch.tensor(POINTS)
    with forward.dual_level(), pytest.raises(ValueError, match="tangent"):
        kernels.velocity(forward.make_dual(points, points), SEGMENTS, CORE)
    view = points[2:]
    points.untyped_storage().resize_(0)
    with pytest.raises(BufferError, match="no memory"):
        kernels.velocity(view, SEGMENTS, CORE)
    with pytest.raises(ValueError, match="resolve_neg"):
        kernels.velocity((1j * torch.tensor(POINTS)).conj().imag, SEGMENTS, CORE)
