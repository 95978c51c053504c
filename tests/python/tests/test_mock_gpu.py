"""The calls that reach the driver for tensors on a GPU. The driver is a mock, whose kernels do nothing.

A process loads one driver, so each scene runs in a child: `python test_mock_gpu.py SCENE`.
"""

import ctypes
import os
import subprocess
import sys
import weakref
from pathlib import Path
from typing import Any

import kernels
import numpy as np
import pytest

MOCK = Path(__file__).parents[2] / "suite/runtime/mock_nvidia.cpp"
CUDA = 2
SIDE_STREAM = 4096
ADDRESS = ctypes.POINTER(ctypes.c_void_p)

pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
rename = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_SetName", ctypes.pythonapi)
)
new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


def address_of(method: Any) -> int | None:
    return ctypes.cast(method.__func__, ctypes.c_void_p).value


class OnGpu:
    """The mock's memory is the host's, so an array of NumPy's need only say that it is on a GPU."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.streams: list[int] = []

    def __dlpack_device__(self) -> tuple[int, int]:
        return (CUDA, 0)

    def __dlpack__(self, *, stream: int = 0, **_: Any) -> Any:
        self.streams.append(stream)
        capsule = self.array.__dlpack__()
        # The type of device follows the address of the data.
        ctypes.c_int.from_address(pointer_in(capsule, b"dltensor") + 8).value = CUDA
        return capsule


class Exchanging(OnGpu):
    """Like PyTorch's tensors, it has a table of C functions, and leaves the waiting to the consumer."""

    stream = 0

    @staticmethod
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.py_object, ADDRESS)  # type: ignore[untyped-decorator]
    def give(tensor: Any, out: Any) -> int:
        capsule = tensor.array.__dlpack__(max_version=(1, 0))
        out[0] = pointer_in(capsule, b"dltensor_versioned")
        ctypes.c_int.from_address(out[0] + 40).value = CUDA
        rename(capsule, b"used_dltensor_versioned")
        return 0

    @staticmethod
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ADDRESS)  # type: ignore[untyped-decorator]
    def current_stream(_type: int, _number: int, out: Any) -> int:
        out[0] = Exchanging.stream
        return 0

    # Version 1.3, no older table, and two of the five functions.
    table = (ctypes.c_void_p * 7)(
        1 | 3 << 32, 0, 0, address_of(give), 0, 0, address_of(current_stream)
    )
    __dlpack_c_exchange_api__ = new_capsule(table, b"dlpack_exchange_api", None)


def calls() -> str:
    """Those since the last time."""
    noted = ctypes.CDLL("libcuda.so.1").mock_stream_calls
    noted.restype = ctypes.c_char_p
    return ", ".join(noted().decode().splitlines())


def warm_call(points: Any) -> Any:
    segments = OnGpu(np.ones((4, 7), np.float32))
    kernels.velocity(points, segments, 0.1)
    calls()
    return kernels.velocity(points, segments, 0.1)


def scene_streams() -> None:
    points = OnGpu(np.ones((5, 3), np.float32))
    result = warm_call(points)
    assert points.streams[0] > 2
    # The kernel, the two inputs' release, and the copy to row-major order.
    assert calls() == "launch, record own, wait all, record own, wait all, launch"
    assert (result.__dlpack_device__(), result.shape) == ((CUDA, 0), (5, 3))
    del result
    assert calls() == ""

    for stream, taking, dropping in [
        (None, "record own, wait 1", "record all, wait own"),
        (1, "record own, wait 1", "record all, wait own"),
        (2, "record own, wait 2", "record all, wait own"),
        (SIDE_STREAM, f"record own, wait {SIDE_STREAM}", "record all, wait own"),
        (-1, "", "record all, wait own"),
        (points.streams[0], "", ""),
    ]:
        result = warm_call(points)
        calls()
        capsule = result.__dlpack__(stream=stream)
        del result
        assert calls() == taking
        del capsule
        assert calls() == dropping


def scene_named_streams() -> None:
    points, segments = (Exchanging(np.ones((5, width), np.float32)) for width in (3, 7))
    warm_call(points)
    for Exchanging.stream, taking, dropping in [
        (0, "record 1, wait own, ", "record own, wait 1, "),
        (SIDE_STREAM, f"record {SIDE_STREAM}, wait own, ", "record own, wait all, "),
    ]:
        calls()
        kernels.velocity(points, segments, 0.1)
        assert calls() == f"{2 * taking}launch, {2 * dropping}launch"
    assert points.streams == []


def scene_old_driver() -> None:
    capsule = warm_call(OnGpu(np.ones((5, 3), np.float32))).__dlpack__(stream=SIDE_STREAM)
    assert calls() == f"launch, host waits, host waits, launch, record own, wait {SIDE_STREAM}"
    del capsule
    assert calls() == "host waits for all"


def scene_strides_and_lifetimes() -> None:
    points = OnGpu(np.ones((3, 5), np.float32).T)
    watched = weakref.ref(points.array)
    result = warm_call(points)
    assert calls() == "launch, record own, wait all, launch, record own, wait all, launch"
    del points
    assert watched() is None
    assert np.from_dlpack(result, device="cpu").shape == (5, 3)
    with pytest.raises(BufferError):
        result.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(ValueError, match="ambiguous"):
        result.__dlpack__(stream=0)
    result.__dlpack__(copy=True)
    assert warm_call(result).shape == (5, 3)
    assert warm_call(OnGpu(np.ones((0, 3), np.float32))).shape == (0, 3)


def scene_two_devices() -> None:
    with pytest.raises(ValueError, match="`segment`.* on Mock, but .* CPU"):
        warm_call(np.ones((5, 3), np.float32))


def staged(folder: Path, *defines: str) -> Path:
    driver = folder / "libcuda.so.1"
    subprocess.run(
        ["g++", "-std=c++17", "-shared", "-fPIC", *defines, MOCK, "-o", driver], check=True
    )
    (folder / "libnvrtc.so.13").write_bytes(driver.read_bytes())
    return folder


def run(scene: str, folder: Path) -> None:
    variables = {name: value for name, value in os.environ.items() if "TILEFUSE" not in name}
    variables |= {"LD_LIBRARY_PATH": str(folder), "XDG_CACHE_HOME": str(folder), "MOCK_NOTES": "1"}
    subprocess.run([sys.executable, __file__, scene], env=variables, check=True)


def test_with_a_recent_driver_the_host_never_waits(tmp_path: Path) -> None:
    staged(tmp_path)
    for scene in ["streams", "named_streams", "strides_and_lifetimes", "two_devices"]:
        run(scene, tmp_path)


def test_with_an_old_driver_the_host_waits_instead(tmp_path: Path) -> None:
    run("old_driver", staged(tmp_path, "-DWITHOUT_CONTEXT_EVENTS"))


if __name__ == "__main__":
    globals()[f"scene_{sys.argv[1]}"]()
