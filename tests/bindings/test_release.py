"""The names, parameters and attributes of the releases. New names and optional parameters pass."""

import inspect
import pickle
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

import ndt_match
from ndt_match import Mapper, Matcher, Recording, Sweep, Tracker

BAG = "tests/fixtures/bags/ros2_db3"
NAMES = """Alignment Device Matcher Recording Scan Tracked Tracker __version__ devices read_cloud
    read_pose topics Estimate MadeMap Mapper Sweep adapters read_viewpoint write_cloud"""
DEVICE = """index name compute_capability sm_count total_memory_bytes free_memory_bytes driver
    is_default problem gpu_api kind"""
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


def push_imu(
    self,
    /,
    time,
    angular_velocity,
    acceleration=None,
    *,
    angular_velocity_covariance=None,
    acceleration_covariance=None,
): ...


def mapper(
    poses=None,
    *,
    leaf=None,
    min_range=0.0,
    max_range=100.0,
    keep_moved=False,
    threads=None,
    vehicle_from_sensor=None,
    vehicle_from_imu=None,
    settings=None,
    deskew=True,
    planar=False,
): ...


# What the second release added. Optional parameters that are above are left out.
SECOND_SIGNATURES = {
    "adapters": lambda: ...,
    "read_viewpoint": lambda path: ...,
    "write_cloud": lambda path, points, *, intensity=None, point_times=None: ...,
    "Matcher.update_tiles": lambda self, /, add, remove=...: ...,
    "Sweep": lambda points, time, point_times=None, *, vehicle_from_sensor=None, time_unit=None: (
        ...
    ),
    "Tracker": lambda matcher, *, vehicle_from_imu=None, antenna=None, settings=None: ...,
    "Tracker.track": lambda self, /, points, time, *, now=None: ...,
    "Tracker.track_set": lambda self, /, sweeps, *, now=None: ...,
    "Tracker.push_imu": push_imu,
    "Tracker.push_odometry": lambda self, /, time, pose, *, twist_covariance=None: ...,
    "Tracker.push_fix": lambda self, /, time, position, *, covariance=None: ...,
    "Tracker.estimate_at": lambda self, /, time: ...,
    "Mapper": mapper,
    "Mapper.add": lambda self, /, points, time, point_times=None: ...,
    "Mapper.add_set": lambda self, /, sweeps: ...,
    "Mapper.push_imu": push_imu,
    "Mapper.push_odometry": lambda self, /, time, pose, *, twist_covariance=None: ...,
    "Mapper.finish": lambda self, /: ...,
    "MadeMap.save": lambda self, /, path: ...,
    "Recording": lambda path, *, time_field=None, time_unit=None: ...,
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


@pytest.mark.parametrize(("name", "released"), [*SIGNATURES.items(), *SECOND_SIGNATURES.items()])
def test_the_parameters_stay(name, released):
    today = dict(inspect.signature(attrgetter(name)(ndt_match)).parameters)
    order = list(today)
    for position, old in enumerate(inspect.signature(released).parameters.values()):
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
    free = sorted((kind, axis.shape) for kind, axis in found.unconstrained_axes)
    assert free == [("rotation", (3,)), ("translation", (3,)), ("translation", (3,))]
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


@pytest.mark.parametrize(
    "options",
    [
        {"guess_covariance": np.eye(6), "planar": True, "viewpoint": [0, 0, 0]},
        {"guess_sigma": (1.0, 0.1)},
        {"guess_sigma": [1.0] * 6},
        dict.fromkeys(["guess_covariance", "guess_sigma", "planar", "viewpoint"]),
    ],
)
def test_every_call_takes_the_second_releases_options(options, scan, truth, is_right):
    matcher, options = Matcher("data/map.pcd", 2.0, "cpu"), options | {"max_iterations": 0}
    assert is_right(matcher.align(scan, truth, **options))
    assert is_right(*matcher.align_guesses(scan, [truth], **options))
    assert is_right(*matcher.align_scans([scan], [truth], **options))
    assert is_right(Tracker(matcher, truth, **options).track(scan, 0.0))


def assert_second_results(found, tracked, estimate):
    """Of the sample's scan, tracked at 5 s."""
    assert_has(found, ndt_match.Alignment, reason_code=None, rival=None, fallback=None)
    assert_has(found, ndt_match.Alignment, unconstrained_axes=[])
    for key in ["inlier_share", "weakest_share", "agreement", "see_through_share"]:
        assert 0 <= found.measures[key] <= 1
    assert found.measures["weakest_support"] > 1
    assert_has(tracked, ndt_match.Tracked, time=5.0, skipped=0)
    kind, vector = ndt_match.Estimate, (float, (3,))
    assert_has(estimate, kind, time=5.0, status="localized", covariance=(float, (6, 6)))
    assert_has(
        estimate, kind, pose=(float, (4, 4)), linear_velocity=vector, angular_velocity=vector
    )


def test_the_second_releases_attributes_stay(scan, guess):
    matcher = Matcher("data/map.pcd", 2.0, "cpu")
    assert_has(matcher, Matcher, gpu_api=None)
    tracker = Tracker(matcher, guess)
    tracked = tracker.track_set([Sweep(scan, 5.0)])
    assert_second_results(tracked.alignment, tracked, tracker.estimate_at(5.0))
    assert matcher.align(scan, [0, 0, 500, 0, 0, 0], max_iterations=0).reason_code == "no_overlap"

    making = Mapper(leaf=0.5)
    making.add(scan, 5.0)
    made, kind = making.finish(), ndt_match.MadeMap
    assert_has(made, kind, leaf=0.5, removed_points=0, points=(float, (len(made.points), 3)))
    assert_has(made, kind, times=(float, (1,)), poses=(float, (1, 4, 4)), doubts=[None])


def test_the_second_releases_pickles_load(is_right):
    saved = Path("tests/fixtures/release/second/results.pickle").read_bytes()
    found, tracked, estimate, first = pickle.loads(saved)
    assert_second_results(found, tracked, estimate)
    assert is_right(found) and is_right(tracked) and is_right(estimate)
    assert found.scores["nvtl"] > 0
    assert_has(first, ndt_match.Scan, time=1_700_000_000.25, name=str, points=("f4", (24, 3)))
    assert_has(first, ndt_match.Scan, intensity=("f4", (24,)), point_times=(float, (24,)))
