"""The names, parameters and attributes of release 0.1.0. New names and optional parameters pass."""

import inspect
from operator import attrgetter

import numpy as np
import pytest

import ndt_match
from ndt_match import Matcher, Recording, Tracker

BAG = "tests/fixtures/bags/ros2_db3"
NAMES = """Alignment Device Matcher Recording Scan Tracked Tracker __version__ devices read_cloud
    read_pose topics"""
DEVICE = """index name compute_capability sm_count total_memory_bytes free_memory_bytes driver
    is_default problem"""
SIGNATURES = {
    "devices": lambda: ...,
    "read_cloud": lambda path: ...,
    "read_pose": lambda path: ...,
    "topics": lambda path: ...,
    "Matcher": lambda points_or_path, resolution=None, backend="auto": ...,
    "Matcher.empty": lambda resolution, backend="auto": ...,
    "Matcher.align": lambda self, /, points, guess=None, *, search_radius=None: ...,
    "Matcher.align_guesses": lambda self, /, points, guesses: ...,
    "Matcher.align_scans": lambda self, /, scans, guesses: ...,
    "Matcher.add_tile": lambda self, /, id, points: ...,
    "Matcher.remove_tile": lambda self, /, id: ...,
    "Matcher.save": lambda self, /, path: ...,
    "Tracker": (
        lambda matcher, guess=None, *, search_radius=None, vehicle_from_sensor=None, deskew=True: (
            ...
        )
    ),
    "Tracker.track": lambda self, /, points, time, point_times=None, *, odometry=None: ...,
    "Tracker.reset": lambda self, /, guess=None, *, search_radius=None: ...,
    "Recording": lambda path, topic=None, *, times=None, rate=None: ...,
}
# What `**options` takes, each with a value that is valid.
MATCHER_OPTIONS = {
    "device": 0,
    "threads": 1,
    "gpu_memory": 1 << 26,
    "sm_count": 2,
    "gpu_timeout": 0.5,
    "keep_points": True,
}
ALIGN_OPTIONS = {
    "scan_leaf": 0.0,
    "max_iterations": 0,
    "max_restarts": 0,
    "time_limit": 60.5,
    "scores": True,
}


def assert_has(owner, kind, **expected):
    """Each attribute has that type, that shape or that value."""
    assert type(owner) is kind
    for name, wanted in expected.items():
        value = getattr(owner, name)
        if isinstance(wanted, type):
            assert isinstance(value, wanted), name
        elif isinstance(wanted, tuple):
            assert (value.dtype, value.shape) == wanted, name
        else:
            assert (type(value), value) == (type(wanted), wanted), name


def test_the_names_stay():
    for name in NAMES.split():
        assert name in ndt_match.__all__ and hasattr(ndt_match, name), name
    assert set(DEVICE.split()) <= set(dir(ndt_match.Device))


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_parameters_stay(name):
    today = dict(inspect.signature(attrgetter(name)(ndt_match)).parameters)
    order = list(today)
    for position, old in enumerate(inspect.signature(SIGNATURES[name]).parameters.values()):
        new = today.pop(old.name)
        assert new.default == old.default
        assert new.kind in (old.kind, old.POSITIONAL_OR_KEYWORD)
        assert old.kind == old.KEYWORD_ONLY or order[position] == old.name
    for new in today.values():
        assert new.default is not new.empty or new.kind in (new.VAR_KEYWORD, new.VAR_POSITIONAL)


def test_every_call_takes_its_options(scan, truth):
    tiled = Matcher.empty(2.0, "cpu", **MATCHER_OPTIONS)
    tiled.add_tile("street", ndt_match.read_cloud("data/map.pcd"))
    matcher = Matcher("data/map.pcd", 2.0, "cpu", **MATCHER_OPTIONS)
    # Autoware and PCL define these numbers.
    scores = {"transform_probability": 6.628, "nvtl": 3.104, "fitness": 0.3494}
    for found in [
        tiled.align(scan, truth, **ALIGN_OPTIONS),
        *matcher.align_guesses(scan, [truth], **ALIGN_OPTIONS),
        *matcher.align_scans([scan], [truth], **ALIGN_OPTIONS),
        Tracker(matcher, truth, deskew=False, **ALIGN_OPTIONS).track(scan, 0.0).alignment,
    ]:
        assert (found.iterations, found.restarts) == (0, 0)
        assert {key: found.scores[key] for key in scores} == pytest.approx(scores, rel=0.02)

    plain = Matcher("data/map.pcd", 2.0, "cpu", **dict.fromkeys(MATCHER_OPTIONS))
    assert plain.align(scan, truth, **dict.fromkeys(ALIGN_OPTIONS)).scores is None


def test_the_attributes_of_a_match_stay(scan, guess, is_right):
    matcher = Matcher("data/map.pcd", 2.5, "cpu")
    assert_has(matcher, Matcher, resolution=2.5, backend="cpu", tile_ids=["map"])
    assert_has(matcher, Matcher, device=None, fallback=None, peak_gpu_memory_bytes=0)
    found = matcher.align(scan, guess)
    tracked = Tracker(matcher, guess, deskew=False).track(scan, 5.0)
    assert is_right(found) and is_right(tracked)
    shared = {"status": "localized", "pose": (float, (4, 4)), "covariance": (float, (6, 6))}
    kind = ndt_match.Alignment
    assert_has(found, kind, reason=None, unconstrained=[], scores=None, backend="cpu", **shared)
    assert_has(found, kind, inlier_share=float, elapsed=float)
    assert_has(found, kind, converged=True, iterations=int, restarts=int)
    assert_has(tracked, ndt_match.Tracked, time=5.0, is_deskewed=False, alignment=kind, **shared)
    assert_has(matcher.align(scan, [0, 0, 500, 0, 0, 0]), kind, status="lost", reason=str)


def test_a_bare_floor_is_degenerate_in_the_maps_axes():
    x, y = np.mgrid[-20:20:0.2, -20:20:0.2].reshape(2, -1) + 0.03
    floor = np.column_stack([x, y, np.full_like(x, -1.5)])
    found = Matcher(floor, 2.0, "cpu").align(floor[np.hypot(x, y) < 15], np.eye(4))
    assert found.status == "degenerate" and "about z" in found.unconstrained
    variances = np.diag(found.covariance)
    assert variances[[0, 1, 5]].min() > 100 * variances[[2, 3, 4]].max()


def test_the_attributes_of_a_recording_stay(tmp_path):
    assert ndt_match.topics(BAG)["/points"] == ("sensor_msgs/msg/PointCloud2", 6)
    first = next(iter(Recording(BAG, "/points")))
    assert_has(first, ndt_match.Scan, time=1_700_000_000.25, name=str, points=("f4", (24, 3)))
    assert_has(first, ndt_match.Scan, intensity=("f4", (24,)), point_times=(float, (24,)))
    assert [each.time for each in Recording(BAG, rate=0.5)] == [0, 2, 4, 6, 8, 10]
    np.savetxt(tmp_path / "times.txt", range(1, 7))
    assert [each.time for each in Recording(BAG, times=tmp_path / "times.txt")] == [*range(1, 7)]
