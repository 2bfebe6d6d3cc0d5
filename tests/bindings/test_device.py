"""Scans on a GPU, by DLPack."""

import ctypes
import os

import numpy as np
import pytest

import ndt_match


class Mislabelled:
    """A host array that says it is on a CUDA device. It needs no GPU to be refused."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, stream=None, **_):
        assert stream == 1
        capsule = self.array.__dlpack__()
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        # DLTensor's device type follows its data pointer.
        ctypes.c_int.from_address(tensor + ctypes.sizeof(ctypes.c_void_p)).value = 2
        return capsule


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda rows: rows.astype(np.int32), TypeError, "float32 or float64"),
        (lambda rows: rows[:, :2], ValueError, "N x 3 or wider"),
        (lambda rows: rows.T.copy(), ValueError, "transpose"),
        (np.asfortranarray, ValueError, "contiguous"),
        (lambda rows: rows, (ValueError, RuntimeError), "not in a GPU's memory|driver"),
    ],
)
def test_a_bad_tensor_is_refused(matcher, scan, guess, change, error, words):
    with pytest.raises(error, match=words):
        matcher.align(Mislabelled(change(scan)), guess)


@pytest.fixture
def torch(matcher):
    try:
        import torch
    except ImportError:
        torch = None
    if torch is None or matcher.backend != "gpu":
        assert os.environ.get("NDT_MATCH_REQUIRE_GPU", "0") in ("", "0"), "no GPU with PyTorch"
        pytest.skip("no GPU with PyTorch (NDT_MATCH_REQUIRE_GPU=1 demands it)")
    return torch


def test_a_tensor_is_read_after_its_streams_work(torch, matcher, scan, guess):
    source = torch.from_numpy(scan).cuda()
    rows = torch.zeros(len(scan), 5, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        rows[:, 1:4] = source
        found = matcher.align(rows[:, 1:], guess)
    assert found.backend == "gpu"
    np.testing.assert_equal(found.pose, matcher.align(scan, guess).pose)


def test_every_other_call_takes_a_tensor_too(torch, matcher, scan, guess, is_right):
    rows = torch.from_numpy(scan).cuda().double()
    assert is_right(matcher.align(rows))
    assert is_right(matcher.align_guesses(rows, [guess])[0])
    assert is_right(ndt_match.Tracker(matcher, guess).track(rows, 0.0).alignment)
    assert is_right(ndt_match.Matcher("data/map.pcd", backend="cpu").align(rows, guess))
