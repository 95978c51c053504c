"""Times other libraries on the benchmark's workloads, at the same sizes. It needs a GPU and PyTorch.

    python peers.py wide gaussian-process sinkhorn sequences

`sinkhorn` also needs `flash-sinkhorn`, and `sequences` needs CuPy.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any

import torch
from torch import Tensor

SQUARE = 1 << 16


def row(name: str, count: float, work: Callable[[], object], remark: str = "") -> None:
    """The median of five calls, after one that compiles."""
    times = []
    for _ in range(6):
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    seconds = median(times[1:])
    print(
        f"{name:44} {1e3 * seconds:9.3f} ms {count / seconds / 1e9:9.2f} G/s {remark}", flush=True
    )


def uniform(*shape: int) -> Tensor:
    return torch.rand(*shape, device="cuda")


def error(found: Tensor, expected: Tensor) -> str:
    return f"error {(found - expected).norm() / expected.norm():.0e}"


def squares(x: Tensor, y: Tensor) -> Tensor:
    """All squared distances, by a matrix product in the inputs' full precision."""
    return (x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T


def in_blocks(function: Callable[..., Tensor], x: Tensor, *others: object) -> list[Tensor]:
    return [function(part, *others) for part in x.split(8192)]


def wide() -> None:
    def gauss(x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
        return ((-16 / x.shape[1] * squares(x, y)).exp() * weights).sum(1)

    def nearest(x: Tensor, y: Tensor) -> Tensor:
        return ((y * y).sum(1) - 2 * x @ y.T).argmin(1)

    def columns(x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
        gaps = [x[:, k, None] - y[:, k] for k in range(3)]
        return (-8 * (gaps[0] ** 2 + gaps[1] ** 2 + gaps[2] ** 2)).exp() @ weights

    cases: list[tuple[str, Callable[..., Tensor], Sequence[tuple[int, ...]]]] = [
        *[(f"wide-gauss {n}", gauss, [(n,), (n,), ()]) for n in (16, 64, 256)],
        ("features", nearest, [(64,), (64,)]),
        *[(f"columns {n}", columns, [(3,), (3,), (n,)]) for n in (16, 64)],
    ]
    for name, function, items in cases:
        compiled = torch.compile(function, dynamic=False)
        arrays = [uniform(SQUARE, *item) for item in items]
        row(f"torch {name}", SQUARE**2, partial(in_blocks, compiled, *arrays))


def gaussian_process() -> None:
    def product(x: Tensor, y: Tensor, sides: Tensor, scales: Tensor) -> Tensor:
        r = (5 * squares(x * scales, y * scales).clamp(min=1e-30)).sqrt()
        return ((1 + r + r * r / 3) * (-r).exp()) @ sides

    count, compiled = 20_000, torch.compile(product, dynamic=False)
    y, sides = uniform(count, 100), uniform(count, 16) - 0.5
    scales = torch.full((100,), 0.32**0.5, device="cuda")

    def gradient(in_scales: bool) -> object:
        x, own = y.clone().requires_grad_(not in_scales), scales.clone().requires_grad_(in_scales)
        return torch.autograd.grad(compiled(x, y, sides, own), own if in_scales else x, sides)

    work = partial(compiled, y.clone(), y, sides, scales)
    expected = product(*(one.double() for one in (y[:256], y, sides, scales)))
    row("torch gp-product", count**2, work, error(work()[:256], expected))
    row("torch gp-gradient in the targets", count**2, partial(gradient, False))
    row("torch gp-gradient in the scales", count**2, partial(gradient, True))


def sinkhorn() -> None:
    from flash_sinkhorn.kernels.sinkhorn_flashstyle_sqeuclid import flashsinkhorn_lse

    x, y, potential, epsilon = uniform(SQUARE, 64), uniform(SQUARE, 64), uniform(SQUARE) - 0.5, 0.1
    expected = ((potential - squares(x[:256].double(), y.double())) / epsilon).logsumexp(1)
    bias = (potential - (y * y).sum(1)) / epsilon
    work = partial(flashsinkhorn_lse, x, y, bias, epsilon)
    found = -(work() + (x * x).sum(1))[:256] / epsilon
    row("FlashSinkhorn, with its default of tf32", SQUARE**2, work, error(found, expected))


def sequences() -> None:
    import cupy

    def rows(name: str, library: Any, xs: Any, argsort: Callable[[], object]) -> None:
        row(f"{name} cumulative_sum", len(xs), lambda: xs.cumsum(0))
        row(f"{name} argsort", len(xs), argsort)
        row(f"{name} filter", len(xs), lambda: xs[xs < 0.5])
        row(f"{name} concat", len(xs), lambda: library.concatenate((xs, xs)))

    xs = uniform(10**8)
    rows("torch", torch, xs, lambda: xs.argsort(stable=True))
    rows("CuPy", cupy, cupy.from_dlpack(xs), cupy.from_dlpack(xs).argsort)


def main() -> None:
    peers = {
        peer.__name__.replace("_", "-"): peer
        for peer in (wide, gaussian_process, sinkhorn, sequences)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=peers)
    for name in parser.parse_args().workloads:
        peers[name]()


if __name__ == "__main__":
    main()
