"""Work on a GPU keeps its order across streams, and the host waits for none of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import kernels
import pytest
import reference
from libraries import Library, cupy_on_gpu, library, torch_on
from reference import CORE, assert_close, random

POINTS, SEGMENTS = random(300, 3), random(9, 7)

# About half a second.
CYCLES = 10**9
SPIN = """extern "C" __global__ void spin(long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {}
}"""


@dataclass
class Side:
    """A library whose current stream is not the default one."""

    lib: Library
    stall: Callable[[], object]
    is_busy: Callable[[], bool]


@pytest.fixture(params=["torch", "cupy"])
def side(request: pytest.FixtureRequest) -> Any:
    lib = library(request.param, "cuda")
    if request.param == "torch":
        cuda = torch_on("cuda").cuda
        with cuda.stream(stream := cuda.Stream()):
            yield Side(lib, lambda: cuda._sleep(CYCLES), lambda: not stream.query())
    else:
        cupy = cupy_on_gpu()
        spin = cupy.RawKernel(SPIN, "spin")
        with cupy.cuda.Stream(non_blocking=True) as stream:
            yield Side(lib, lambda: spin((1,), (1,), (CYCLES,)), lambda: not stream.done)


def test_a_slow_producer_on_a_side_stream(side: Side) -> None:
    segments = side.lib.from_numpy(SEGMENTS)
    # The first round loads kernels and allocates memory, for which the host may wait.
    for is_warm in [False, True]:
        points = side.lib.from_numpy(POINTS)
        side.stall()
        points *= 2
        found = side.lib.from_dlpack(kernels.velocity(points, segments, CORE))
        found *= 3
        assert side.is_busy() or not is_warm
        assert_close(side.lib.to_numpy(found), 3 * reference.velocity(2 * POINTS, SEGMENTS))
        del found


def test_an_input_may_be_overwritten_at_once(side: Side) -> None:
    points, many = random(1 << 16, 3), random(1 << 16, 7) / 1000
    for _ in range(2):
        inputs = side.lib.from_numpy(points), side.lib.from_numpy(many)
        expected = side.lib.to_numpy(side.lib.from_dlpack(kernels.velocity(*inputs, CORE)))
        result = kernels.velocity(*inputs, CORE)
        inputs[1][...] = 0
        assert (side.lib.to_numpy(side.lib.from_dlpack(result)) == expected).all()


def test_a_result_may_be_dropped_while_its_consumer_is_slow(side: Side) -> None:
    points, others = side.lib.from_numpy(POINTS), side.lib.from_numpy(POINTS + 1)
    segments = side.lib.from_numpy(SEGMENTS)
    # Neither waits for the side stream, so only the release of `found` holds their kernel back.
    inputs = kernels.advect(others, segments, CORE, 0.0, 0), Unordered(segments)
    for _ in range(2):
        found = side.lib.from_dlpack(kernels.velocity(points, segments, CORE))
        side.stall()
        copy = found * 1
        del found
        kernels.velocity(*inputs, CORE)
        assert_close(side.lib.to_numpy(copy), reference.velocity(POINTS, SEGMENTS))


@dataclass
class Unordered:
    """A tensor that is ready, and so makes no stream wait."""

    tensor: Any

    def __dlpack_device__(self) -> Any:
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, **_: Any) -> Any:
        return self.tensor.__dlpack__(stream=-1)
