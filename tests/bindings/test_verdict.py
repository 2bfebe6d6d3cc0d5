"""What a caller may say of the vehicle, and what a result says of its verdict."""

import numpy as np
import pytest

import ndt_match
from ndt_match import Matcher, Tracker


@pytest.fixture
def matcher():
    return Matcher("data/map.pcd", backend="cpu")


def shift(x, y, z):
    pose = np.eye(4)
    pose[:3, 3] = x, y, z
    return pose


def test_two_copies_of_a_map_give_a_rival(matcher, scan, guess, truth):
    found = matcher.align(scan, guess)
    assert (found.reason_code, found.rival, found.unconstrained_axes) == (None, None, [])
    measures = found.measures
    assert measures["inlier_share"] == found.inlier_share and measures["weakest_support"] > 1
    assert measures["see_through_share"] < 0.1 < measures["weakest_share"]
    assert 0.5 < measures["agreement"] <= 1

    matcher.add_tile("copy", ndt_match.read_cloud("data/map.pcd") + np.array([0, 128, 0]))
    found = matcher.align(scan)
    assert (found.status, found.reason_code) == ("degenerate", "rival")
    poses = sorted([found.pose, found.rival], key=lambda pose: pose[1, 3])
    assert np.allclose(poses, [truth, shift(0, 128, 0) @ truth], atol=0.1)


def test_a_bare_corridor_gives_its_free_direction():
    ring = [(x, z) for x in np.arange(-2.9, 3, 0.2) for z in (-1.5, 1.5)]
    ring += [(x, z) for x in (-3, 3) for z in np.arange(-1.4, 1.5, 0.2)]
    corridor = np.array([(x, y, z) for y in np.arange(-40, 40, 0.2) for x, z in ring])
    found = Matcher(corridor, 2.0, "cpu").align(corridor[abs(corridor[:, 1]) < 10], np.eye(4))
    assert (found.reason_code, found.unconstrained) == ("unconstrained", ["along y"])
    [(kind, axis)] = found.unconstrained_axes
    assert kind == "translation" and abs(axis[1]) > 0.99


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"guess_sigma": (0.05, 0.01)}, "lost"),
        ({"guess_sigma": (0.05, 2)}, "lost"),
        ({"guess_sigma": (2, 0.01)}, "localized"),
        ({"guess_sigma": [0, 2, 0, 0, 0, 0]}, "lost"),
        ({"guess_sigma": [2, 0, 0, 0, 0, 0]}, "localized"),
        ({"guess_covariance": np.zeros((6, 6))}, "lost"),
        ({"guess_covariance": np.diag([4, 0, 0, 0, 0, 0]).ravel()}, "localized"),
    ],
)
def test_a_pose_that_the_guess_rules_out_is_lost(options, status, matcher, scan, truth):
    off = shift(3, 0, 0) @ truth
    assert matcher.align(scan, off, **options).status == status
    assert matcher.align_guesses(scan, [off], **options)[0].status == status


def test_a_planar_vehicle_keeps_its_height_and_tilt(matcher, scan, truth, is_right):
    off = shift(0.3, -0.2, 0.02) @ truth
    tracked = Tracker(matcher, off, planar=True).track(scan, 0.0)
    for found in [matcher.align(scan, off, planar=True), tracked]:
        assert is_right(found) and np.allclose(found.pose[2], off[2], atol=1e-6)


def test_a_moved_scan_with_its_viewpoint_is_judged_as_from_its_sensor(matcher, scan, truth):
    own, at = matcher.align(scan, truth, max_iterations=0), np.array([0, -20, 0])
    moved = matcher.align(scan + at, truth @ shift(*-at), viewpoint=at, max_iterations=0)
    assert moved.measures == pytest.approx(own.measures, abs=0.1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"guess_sigma": 1}, "guess_sigma has the shape"),
        ({"guess_sigma": (1, 1, 1)}, "give standard deviations"),
        ({"guess_sigma": (-1, 1)}, "has -1"),
        ({"guess_sigma": (1, np.nan)}, "has NaN"),
        ({"guess_covariance": np.eye(3)}, "6x6"),
        ({"guess_covariance": -np.eye(6)}, "positive semi-definite"),
        ({"guess_covariance": np.eye(6), "guess_sigma": (1, 1)}, "give one"),
        ({"guess_sigma": (1, 1), "search_radius": 5}, "a search has no use"),
        ({"viewpoint": (1, 2)}, "viewpoint has the shape"),
        ({"viewpoint": (1, 2, np.inf)}, "not a position"),
    ],
)
def test_bad_options_are_refused(options, words, matcher, scan, guess):
    with pytest.raises(ValueError, match=words):
        matcher.align(scan, guess, **options)
