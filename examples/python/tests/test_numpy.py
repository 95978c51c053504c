"""The kernels on NumPy's arrays."""

import gc
import signal
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

import kernels
import numpy as np
import pytest
import reference
from reference import CORE, Floats, assert_close, random

POINTS, SEGMENTS = random(40, 3), random(9, 7)

VIEWS: dict[str, Callable[[Floats], Floats]] = {
    "contiguous": lambda a: a,
    "every other": lambda a: a[1::2],
    "reversed": lambda a: a[::-1, ::-1],
    "column-major": np.asfortranarray,
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "repeated": lambda a: np.broadcast_to(a[3], (5, a.shape[1])),
    "empty": lambda a: a[:0],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_velocity(view: Callable[[Floats], Floats]) -> None:
    for points, segments in [(view(POINTS), SEGMENTS), (POINTS, view(SEGMENTS))]:
        found = np.from_dlpack(kernels.velocity(points, segments, CORE))
        assert found.dtype == np.float32
        assert found.flags.c_contiguous
        assert_close(found, reference.velocity(points, segments))


def test_a_grid_of_points_keeps_its_shape() -> None:
    grid = POINTS.reshape(5, 8, 3)
    result = kernels.velocity(grid, SEGMENTS, CORE)
    assert (result.shape, result.dtype) == ((5, 8, 3), "float32")
    assert_close(np.from_dlpack(result), reference.velocity(grid, SEGMENTS))


def test_an_update_leaves_the_callers_array() -> None:
    points, expected = POINTS.copy(), POINTS
    for _ in range(4):
        expected = expected + 0.01 * reference.velocity(expected, SEGMENTS)
    assert_close(np.from_dlpack(kernels.advect(points, SEGMENTS, CORE, 0.01, 4)), expected)
    assert (points == POINTS).all()


def test_a_result_outlives_all_else_and_keeps_no_input() -> None:
    points = POINTS.copy()
    watched = weakref.ref(points)
    result = kernels.velocity(points, SEGMENTS, CORE)
    np.from_dlpack(result)
    found = np.from_dlpack(result)
    del result, points
    gc.collect()
    kernels.velocity(POINTS + 1, SEGMENTS, CORE)
    assert watched() is None
    assert_close(found, reference.velocity(POINTS, SEGMENTS))


def test_the_gradient_matches_finite_differences() -> None:
    *inputs, cotangent = (
        a.astype(np.float64) for a in (POINTS, random(9, 3), random(9), random(40))
    )
    x, y, weights = inputs
    found = np.from_dlpack(kernels.gaussian_sum_f64(x, y, weights, 2.0))
    assert_close(found, reference.gaussian_sum(x, y, weights, 2.0))

    def moved(step: float) -> Any:
        x, y, weights = (one + step * np.cos(one) for one in inputs)
        return reference.gaussian_sum(x, y, weights, 2.0) @ cotangent

    gradients = kernels.gaussian_sum_backward_f64(x, y, weights, 2.0, cotangent)
    slopes = (np.from_dlpack(by) * np.cos(one) for by, one in zip(gradients, inputs, strict=True))
    assert sum(map(np.sum, slopes)) == pytest.approx((moved(1e-6) - moved(-1e-6)) / 2e-6)


@pytest.mark.parametrize(
    ("segments", "error", "came"),
    [
        (SEGMENTS.astype(np.float64), TypeError, "float64 of shape (9, 7)"),
        (SEGMENTS[:, :6], ValueError, "float32 of shape (9, 6)"),
        (SEGMENTS.tolist(), TypeError, "`list`"),
    ],
)
def test_a_wrong_argument_is_named(segments: Any, error: type[Exception], came: str) -> None:
    with pytest.raises(error) as caught:
        kernels.velocity(POINTS, segments, CORE)
    assert "float32 of shape (..., 7) for an array of `Segment`" in str(caught.value)
    assert f"but got {came}" in str(caught.value)
    assert "'segments'" in caught.value.__notes__[0]


def test_an_error_of_the_call_is_an_exception() -> None:
    with pytest.raises(ValueError, match="one shape"):
        kernels.gaussian_sum(POINTS, POINTS, random(39), 1.0)


LONG_CALLS: dict[str, Callable[[], object]] = {
    "sum": lambda: kernels.velocity(random(4_000_000, 3), random(100_000, 7), CORE),
    "loop": lambda: kernels.advect(POINTS, SEGMENTS, CORE, 0.0, 10**9),
}


@pytest.mark.parametrize("call", LONG_CALLS.values(), ids=LONG_CALLS)
def test_other_threads_run_and_ctrl_c_cancels(call: Callable[[], object]) -> None:
    # The timer is a Python thread, so it sends its signal in time only if the GIL is released.
    timer = threading.Timer(1.0, signal.raise_signal, [signal.SIGINT])
    # A job that a shell starts in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.monotonic()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        call()
    assert time.monotonic() - start < 10
    signal.signal(signal.SIGINT, before)
    test_a_grid_of_points_keeps_its_shape()
