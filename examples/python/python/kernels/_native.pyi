from typing import Any, Protocol, type_check_only

@type_check_only
class Input(Protocol):
    """A tensor of PyTorch, JAX, CuPy, NumPy or any other library that has DLPack."""

    def __dlpack__(self) -> Any: ...

@type_check_only
class Tensor(Protocol):
    """A row-major result on the device of the inputs, for any library's `from_dlpack`."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...

def velocity(points: Input, segments: Input, core: float) -> Tensor:
    """The velocity that vortex segments `(m, 7)` induce at each of the points `(n, 3)`."""

def advect(points: Input, segments: Input, core: float, dt: float, steps: int) -> Tensor:
    """Where the points are after some of Euler's steps. The caller's tensor stays as it is."""

def gaussian_sum(x: Input, y: Input, weights: Input, gamma: float) -> Tensor:
    """For each `x`, the sum of `weight * exp(-gamma * |x - y|^2)` over all `y`."""

def gaussian_sum_backward(
    x: Input, y: Input, weights: Input, gamma: float, cotangent: Input
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `cotangent` times those sums, in `x`, `y` and `weights`."""

def gaussian_sum_f64(x: Input, y: Input, weights: Input, gamma: float) -> Tensor: ...
def gaussian_sum_backward_f64(
    x: Input, y: Input, weights: Input, gamma: float, cotangent: Input
) -> tuple[Tensor, Tensor, Tensor]: ...
def time_gaussian_sum(x: Input, y: Input, weights: Input, gamma: float, calls: int) -> list[float]:
    """The seconds that each of so many calls of `gaussian_sum` takes from Rust."""
