"""Exceptions, signals, and the user's closures while the GIL is released."""

import signal
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import probes
import pytest

XS = np.array([0, 1, 3], np.float32)


def listed(result: Any) -> Any:
    return np.from_dlpack(result).tolist()


def test_a_trap_is_an_exception() -> None:
    with pytest.raises(RuntimeError, match="divide by zero"):
        probes.inverses(np.array([1, 0], np.int32))


def test_a_progress_callback_may_use_python() -> None:
    assert listed(probes.gaps_reporting(XS, lambda fraction: fraction > 0)) == [4, 3, 5]
    with pytest.raises(RuntimeError, match="cancelled by the progress callback"):
        probes.gaps_reporting(XS, lambda _: False)


def test_the_body_of_a_loop_may_use_python() -> None:
    assert listed(probes.add_repeatedly(XS, lambda: 2.0, 10)) == [20, 21, 23]


def test_a_panic_leaves_the_thread_as_it_was() -> None:
    with pytest.raises(BaseException, match="ZeroDivisionError"):
        probes.add_repeatedly(XS, lambda: 1 / 0, 10)
    test_the_body_of_a_loop_may_use_python()


@pytest.mark.parametrize("detached", [False, True])
def test_a_call_may_be_made_without_the_gil(detached: bool) -> None:
    assert listed(probes.gaps_elsewhere(XS, detached)) == [4, 3, 5]


def test_threads_call_at_once() -> None:
    def add(term: int) -> Any:
        return listed(probes.add_repeatedly(XS, lambda: term, 5))[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add, range(40))) == list(range(0, 200, 5))


def test_a_handlers_own_exception_ends_a_loop_of_short_calls() -> None:
    def ring(*_: object) -> None:
        raise TimeoutError("the alarm")

    before = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    with pytest.raises(TimeoutError, match="the alarm"):
        probes.gaps_for_ever(XS)
    signal.signal(signal.SIGALRM, before)
