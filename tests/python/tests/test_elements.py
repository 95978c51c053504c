"""What each kind of element is in a tensor, and the corners of the protocol on the CPU."""

from typing import Any

import numpy as np
import probes
import pytest

COUNTING = np.arange(24)


@pytest.mark.parametrize(
    ("echo", "tensor", "shape", "start"),
    [
        (probes.floats, np.array(2, np.float32), [], "[2.0]"),
        (probes.vectors, np.arange(3.0), [], "[Vec3 { x: 0.0, y: 1.0, z: 2.0 }]"),
        (
            probes.matrices,
            COUNTING.astype("f4").reshape(6, 4),
            [6],
            "[Mat2 { x_axis: Vec2 { x: 0.0, y: 1",
        ),
        (
            probes.blocks,
            COUNTING.astype("i2").reshape(4, 3, 2).mT,
            [4],
            "[[[0, 2, 4], [1, 3, 5]], ",
        ),
        (probes.flags, COUNTING % 2 == 0, [24], "[true, false"),
        (
            probes.complexes,
            (COUNTING + 1j).astype("c8")[::-2],
            [12],
            "[Complex { re: 23.0, im: 1.0",
        ),
        (
            probes.complex_pairs,
            (COUNTING + 1j).reshape(2, 12).T,
            [12],
            "[(Complex { re: 0.0, im: 1",
        ),
        (probes.vectors, np.zeros((2, 0, 3)), [2, 0], "[]"),
    ],
)
def test_an_element_goes_both_ways(echo: Any, tensor: Any, shape: list[int], start: str) -> None:
    found_shape, items, back = echo(tensor)
    assert (found_shape, items[: len(start)]) == (shape, start)
    np.testing.assert_array_equal(np.from_dlpack(back), tensor, strict=True)


def test_random_views_go_both_ways() -> None:
    random = np.random.default_rng(0)
    for _ in range(200):
        shape = [*random.choice([1, 2, 5], random.integers(3)), random.choice([1, 7, 1100])]
        random.shuffle(shape)
        order = random.permutation(len(shape) + 1)
        whole = random.random(np.array([*shape, 3])[order]).transpose(np.argsort(order))
        steps = [*random.choice([1, 1, -1, 2], len(shape)), random.choice([1, -1])]
        view = whole[tuple(slice(None, None, step) for step in steps)]
        np.testing.assert_array_equal(np.from_dlpack(probes.vectors(view)[2]), view, strict=True)


def test_an_unaligned_tensor_is_read() -> None:
    tensor = np.frombuffer(b"\0" + np.arange(3, dtype=np.float32).tobytes(), np.float32, offset=1)
    assert probes.floats(tensor)[1] == "[0.0, 1.0, 2.0]"


@pytest.mark.parametrize(
    ("echo", "why"),
    [(probes.mixed, "float32 and uint32"), (probes.options, "`Option`"), (probes.phases, "enum")],
)
def test_an_element_that_is_no_tensor_is_refused(echo: Any, why: str) -> None:
    with pytest.raises(TypeError, match=why):
        echo(np.zeros((4, 2), np.float32))


def test_an_enum_goes_out_as_its_integer() -> None:
    assert np.from_dlpack(probes.phases(None)).tolist() == [3]


ONES = np.ones(2, np.float32)


class Nameless:
    def __dlpack__(self) -> Any:
        return ONES.__dlpack__()


class Unversioned(Nameless):
    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0)


class OnMetal(Nameless):
    def __dlpack_device__(self) -> tuple[int, int]:
        return (8, 0)


class Pinned(Nameless):
    """As PyTorch's pinned tensors, whose capsule says that they are on the CPU."""

    def __dlpack__(self, **options: Any) -> Any:
        return ONES.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (3, 0)


def test_other_producers_on_the_host_are_taken() -> None:
    for producer in [Nameless(), Unversioned(), Pinned(), ONES.__dlpack__()]:
        assert probes.floats(producer)[1] == "[1.0, 1.0]"


def test_another_kind_of_device_is_refused() -> None:
    with pytest.raises(ValueError, match="the CPU or on a CUDA GPU, but got one on Metal device 0"):
        probes.floats(OnMetal())


def test_consumers_share_a_result_unless_they_ask_for_a_copy() -> None:
    result = probes.floats(ONES)[2]
    first, copy = np.from_dlpack(result), np.from_dlpack(result, copy=True)
    first[0] = 5
    assert (np.from_dlpack(result, copy=False)[0], copy[0], ONES[0]) == (5, 1, 1)
    assert first.ctypes.data % 64 == 0
    assert '"dltensor"' in repr(result.__dlpack__())
    assert '"dltensor_versioned"' in repr(result.__dlpack__(max_version=(1, 0)))
    with pytest.raises(BufferError, match="only as a copy to the CPU"):
        result.__dlpack__(dl_device=(2, 0))


@pytest.mark.parametrize("dtype", [">f4", "O", "f4, f4"])
def test_a_dtype_that_dlpack_lacks_is_a_type_error(dtype: str) -> None:
    with pytest.raises(TypeError, match="expected float32.* but got"):
        probes.floats(np.zeros(2, dtype))


def test_masked_entries_are_refused() -> None:
    assert probes.floats(np.ma.array(ONES))[1] == "[1.0, 1.0]"
    with pytest.raises(ValueError, match="filled"):
        probes.floats(np.ma.array(ONES, mask=[False, True]))


@pytest.mark.parametrize("use", [bool, np.asarray, np.sum])
def test_a_result_is_not_mistaken_for_its_numbers(use: Any) -> None:
    with pytest.raises(TypeError, match="from_dlpack"):
        use(probes.floats(ONES)[2])
