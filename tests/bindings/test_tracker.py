import shutil

import numpy as np
import pytest

import ndt_match
from ndt_match import Recording, Tracker


def ahead(distance):
    pose = np.eye(4)
    pose[0, 3] = distance
    return pose


def test_a_skewed_drive_is_followed_by_its_vehicle(matcher, scan, truth, is_right):
    speed, mounting = 10.0, ahead(1.5)
    offsets = np.linspace(0, 0.1, len(scan))
    tracker = Tracker(matcher, truth @ ahead(-1.5), vehicle_from_sensor=mounting)
    assert is_right(tracker.track(scan, 0.0, odometry=ahead(0)).alignment)
    for time in np.arange(1, 6) / 10:
        sweep = scan - np.outer(speed * (time + offsets), [1, 0, 0])
        nanoseconds = (1e9 * offsets).astype(np.uint32)
        now = tracker.track(sweep, time, nanoseconds, odometry=ahead(speed * time))
        assert is_right(now, truth @ ahead(speed * time - 1.5))
        assert now.is_deskewed and now.time == time and now.covariance.shape == (6, 6)
    tracker.reset()
    assert is_right(tracker.track(scan, 0.0), truth @ ahead(-1.5))


def test_a_tracker_goes_on_after_bad_input(matcher, scan, guess, is_right):
    tracker = Tracker(matcher, guess)
    for bad, words in [
        ({"time": np.nan}, "stamp"),
        ({"point_times": [0.0]}, "1 times for"),
        ({"point_times": scan}, "shape"),
        ({"odometry": guess * np.nan}, "odometry"),
    ]:
        with pytest.raises(ValueError, match=words):
            tracker.track(scan, **{"time": 0.0, **bad})
    assert is_right(tracker.track(scan, 0.1))
    with pytest.raises(TypeError):
        Tracker(None)


def test_a_folder_is_read_past_a_damaged_scan(scan, tmp_path):
    for name in ["scan10.pcd", "scan2.pcd"]:
        shutil.copy("data/scan.pcd", tmp_path / name)
    (tmp_path / "scan3.pcd").write_text("VERSION")
    with pytest.warns(UserWarning, match="skipped .*scan3"):
        scans = list(Recording(tmp_path, rate=2))
    assert [(each.name, each.time) for each in scans] == [("scan2.pcd", 0), ("scan10.pcd", 1)]
    assert np.array_equal(scans[0].points, scan) and scans[0].point_times is None


def test_a_bag_is_read():
    bag = "tests/fixtures/bags/ros2_db3"
    clouds = {name: n for name, (kind, n) in ndt_match.topics(bag).items() if "PointCloud2" in kind}
    topic, count = clouds.popitem()
    scans = list(Recording(bag, topic))
    assert len(scans) == count == 6 and scans[0].time == 1_700_000_000.25
    assert scans[0].points.shape == (24, 3)
    assert scans[0].intensity.shape == scans[0].point_times.shape == (24,)
    with pytest.raises(ValueError, match=topic):
        Recording(bag, "/missing")
