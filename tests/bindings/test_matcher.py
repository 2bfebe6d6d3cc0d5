import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.recfunctions import unstructured_to_structured

import ndt_match
from ndt_match import Matcher


def unaligned(points):
    raw = np.zeros(points.nbytes + 1, np.uint8)[1:].view(points.dtype).reshape(points.shape)
    raw[:] = points
    return raw


LAYOUTS = {
    "doubles": lambda points: points.astype(np.float64),
    "wide": lambda points: np.hstack([points, points[:, :2]]),
    "columns of wider": lambda points: np.hstack([points, points])[:, 3:],
    "every other column": lambda points: np.repeat(points, 2, axis=1)[:, ::2],
    "every other row": lambda points: np.repeat(points, 2, axis=0)[::2],
    "backwards": lambda points: points[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "big-endian": lambda points: points.astype(">f4"),
    "unaligned": unaligned,
    "read-only": lambda points: np.frombuffer(points.tobytes(), points.dtype).reshape(-1, 3),
    "records": lambda points: unstructured_to_structured(points[:, ::-1], names=list("zyx")),
    "list": lambda points: points.tolist(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_pose(layout, matcher, scan, guess, is_right):
    found = matcher.align(LAYOUTS[layout](scan), guess)
    assert is_right(found)
    assert np.array_equal(found.pose, matcher.align(scan, guess).pose)


def test_a_guess_has_many_forms(matcher, scan, guess, is_right):
    position, yaw = guess[:3, 3], np.arctan2(guess[1, 0], guess[0, 0])
    quaternion = [0, 0, np.sin(yaw / 2), np.cos(yaw / 2)]
    matrices = [np.asfortranarray(guess), guess.astype(np.float32), guess.tolist(), guess[:3]]
    for form in [*matrices, (*position, 0, 0, yaw), [*position, *quaternion]]:
        assert is_right(matcher.align(scan, form))
    assert is_right(matcher.align(scan, [*position, 0, 0, yaw + 3], search_radius=3))
    assert is_right(matcher.align(scan))


def test_a_result_is_complete(scan, guess):
    matcher = Matcher(ndt_match.read_cloud("data/map.pcd"), 2.0, "cpu", keep_points=True)
    assert (matcher.resolution, matcher.backend, matcher.fallback) == (2.0, "cpu", None)
    found = matcher.align(scan, guess, scores=True, scan_leaf=0)
    assert (found.reason, found.unconstrained, found.backend) == (None, [], "cpu")
    assert found.iterations > 0 and found.elapsed > 0 and found.inlier_share > 0.5
    assert np.linalg.eigvalsh(found.covariance).min() > 0
    assert sorted(found.scores) == ["fitness", "nvtl", "transform_probability"]
    assert "localized at (74.0" in repr(found)

    judged = matcher.align(scan, guess, max_iterations=0)
    assert judged.status == "lost" and judged.reason and judged.scores is None
    assert np.allclose(judged.pose, guess)


def test_batches_keep_their_order(matcher, scan, guess, is_right):
    elsewhere = [0, 0, 500, 0, 0, 0]
    for found in [
        matcher.align_guesses(scan, [guess, elsewhere, guess]),
        matcher.align_scans([scan, scan, scan[::2]], [guess, elsewhere, guess]),
    ]:
        assert [is_right(each) for each in found] == [True, False, True]
    with pytest.raises(ValueError, match="1 guesses for 2 scans"):
        matcher.align_scans([scan, scan], guess[None])


def test_tiles_come_and_go_and_are_saved(scan, guess, is_right, tmp_path):
    matcher = Matcher.empty(2.0)
    matcher.add_tile("street", ndt_match.read_cloud("data/map.pcd"))
    assert matcher.tile_ids == ["street"]
    matcher.save(tmp_path / "straße.ndt")
    matcher.remove_tile("street")
    assert matcher.align(scan, guess).status == "lost"
    assert is_right(Matcher(tmp_path / "straße.ndt").align(scan, guess))


def test_tiles_are_swapped_all_at_once_or_not_at_all(matcher, scan, guess, is_right):
    points = ndt_match.read_cloud("data/map.pcd")
    halves = {"west": points[points[:, 0] < 74], "east": points[points[:, 0] >= 74]}
    with pytest.raises(ValueError, match="north"):
        matcher.update_tiles(halves, ["map", "north"])
    assert matcher.tile_ids == ["map"]
    matcher.update_tiles(halves, ["map"])
    assert matcher.tile_ids == ["east", "west"] and is_right(matcher.align(scan, guess))


@pytest.mark.parametrize(
    ("points", "error", "words"),
    [
        (None, TypeError, "NoneType"),
        (np.ones((9, 3), np.int32), TypeError, "int32"),
        (np.ones((9, 3), np.float16), TypeError, "float16"),
        (np.ones(9), ValueError, "shape"),
        (np.ones((9, 2)), ValueError, "shape"),
        (np.ones((9, 9, 3)), ValueError, "shape"),
        (np.ones((3, 900)), ValueError, "transpose"),
        (np.ones((0, 3)), ValueError, "no points|empty"),
        (np.full((9, 3), np.nan), ValueError, "NaN"),
        (np.ma.array(np.ones((9, 3)), mask=True), ValueError, "NaN"),
    ],
)
def test_bad_points_are_refused(points, error, words, matcher, guess):
    with pytest.raises(error, match=words):
        matcher.align(points, guess)
    with pytest.raises(error, match=words):
        Matcher(points)


def test_bad_guesses_are_refused(matcher, scan, guess):
    for bad, words in [
        (guess * np.nan, "NaN"),
        ([0, 0, 0, 0, np.inf, 0], "infinity"),
        (guess.T, "row by row"),
        (np.diag([2, 2, 2, 1]), "not rigid"),
        (np.eye(3), "shape"),
        ([1, 2, 3], "3 numbers"),
        (np.zeros(7), "quaternion"),
    ]:
        with pytest.raises(ValueError, match=words):
            matcher.align(scan, bad)
    with pytest.raises(TypeError, match="numbers"):
        matcher.align(scan, "north")


def test_bad_settings_and_files_are_refused(matcher, scan):
    for options, error, words in [
        ({"backend": "tpu"}, ValueError, "tpu"),
        ({"resolution": 0}, ValueError, "resolution"),
        ({"threads": -1}, ValueError, "threads"),
        ({"threads": "all"}, TypeError, "threads"),
        ({"thread": 1}, TypeError, "there are .*threads"),
    ]:
        with pytest.raises(error, match=words):
            Matcher(scan, **options)
    with pytest.raises(ValueError, match="time_limit"):
        matcher.align(scan, time_limit=np.nan)
    with pytest.raises(ValueError, match="needs a guess"):
        matcher.align(scan, search_radius=3)
    with pytest.raises(FileNotFoundError, match="missing"):
        Matcher(Path("missing.pcd"))
    with pytest.raises(ValueError, match="Cargo"):
        ndt_match.read_cloud("Cargo.toml")


def test_a_spoiled_map_warns():
    points = ndt_match.read_cloud("data/map.pcd") + np.float32([500_000, 5_000_000, 0])
    with pytest.warns(UserWarning, match="float32"):
        Matcher(points, 2.0)


def test_the_back_end_agrees_with_the_devices(matcher):
    with warnings.catch_warnings(record=True) as reasons:
        warnings.simplefilter("always")
        devices = ndt_match.devices()
    if devices:
        assert matcher.device in [device.name for device in devices]
        assert matcher.backend == "gpu" and matcher.peak_gpu_memory_bytes > 0
        assert matcher.gpu_api == "cuda"
    elif matcher.backend == "cpu":
        assert [str(reason.message) for reason in reasons] == [matcher.fallback]
        assert matcher.gpu_api is None
        with pytest.raises(RuntimeError):
            Matcher("data/map.pcd", backend="gpu", device=0)


@pytest.mark.parametrize("is_shared", [True, False])
def test_four_threads_localize(is_shared, matcher, scan, guess, is_right):
    def work(_):
        own = matcher if is_shared else Matcher("data/map.pcd")
        return all(is_right(own.align(scan, guess)) for _ in range(10))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


def test_aligning_releases_the_gil(matcher, scan, guess):
    """With so long an interval, the other thread runs only if a call lets go of the GIL."""
    gate, has_run = threading.Lock(), []
    interval = sys.getswitchinterval()
    matcher.align(scan, guess)
    sys.setswitchinterval(1000)
    try:
        with gate:
            threading.Thread(target=lambda: has_run.append(gate.acquire())).start()
        assert not has_run
        for _ in range(1000):
            if not has_run:
                matcher.align(scan, guess)
        assert has_run
    finally:
        sys.setswitchinterval(interval)
