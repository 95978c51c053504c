"""Times a Gaussian sum from Python, from Rust and by KeOps, and what a small call costs.

    python timing.py [--library torch|numpy] [--points N]

PyTorch's tensors are on a GPU if it has one. KeOps is timed if `pykeops` is installed.
"""

import argparse
import importlib.util
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import kernels
import numpy as np
from kernels._native import time_gaussian_sum

GAMMA = 8.0


class Bench:
    def __init__(self, library: str) -> None:
        self.module: Any = importlib.import_module(library)
        self.is_gpu = library == "torch" and self.module.cuda.is_available()
        self.wait = self.module.cuda.synchronize if self.is_gpu else lambda: None

    def inputs(self, targets: int, sources: int) -> list[Any]:
        random = np.random.default_rng(0).random
        arrays = [random(shape, np.float32) for shape in [(targets, 3), (sources, 3), (sources,)]]
        return [self.module.asarray(one, device="cuda" if self.is_gpu else "cpu") for one in arrays]

    def seconds(self, call: Callable[[], object], calls: int) -> float:
        """The median, from the call until its result is there. The first call is left out."""
        times = []
        for _ in range(calls + 1):
            start = time.perf_counter()
            call()
            self.wait()
            times.append(time.perf_counter() - start)
        return median(times[1:])

    def compare(self, targets: int, sources: int, calls: int) -> None:
        x, y, weights = self.inputs(targets, sources)
        take = self.module.from_dlpack
        python = self.seconds(lambda: take(kernels.gaussian_sum(x, y, weights, GAMMA)), calls)
        rust = median(time_gaussian_sum(x, y, weights, GAMMA, calls + 1)[1:])
        print(
            f"{targets} x {sources}: {1e6 * python:.1f} us from Python, "
            f"{1e6 * rust:.1f} us from Rust ({python / rust - 1:+.1%})"
        )

    def keops(self, points: int, calls: int) -> None:
        from pykeops.torch import LazyTensor

        x, y, weights = self.inputs(points, points)
        at_i, at_j = LazyTensor(x[:, None, :]), LazyTensor(y[None, :, :])
        terms = (-GAMMA * at_i.sqdist(at_j)).exp() * LazyTensor(weights[None, :, None])
        print(
            f"{points} x {points}: {1e6 * self.seconds(lambda: terms.sum(1), calls):.1f} us by KeOps"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", choices=["torch", "numpy"], default="torch")
    parser.add_argument("--points", type=int, help="2^18 on a GPU and 2^14 on the CPU by default")
    arguments = parser.parse_args()
    bench = Bench(arguments.library)
    points = arguments.points or 1 << (18 if bench.is_gpu else 14)
    print(
        arguments.library, "on", bench.module.cuda.get_device_name() if bench.is_gpu else "the CPU"
    )
    bench.compare(1000, 1, 2000)
    bench.compare(1000, 1000, 2000)
    bench.compare(points, points, 20)
    if arguments.library == "torch" and importlib.util.find_spec("pykeops"):
        bench.keops(points, 20)


if __name__ == "__main__":
    main()
