"""The tracker's other sensors, several LiDARs, stale scans and the settings file."""

import numpy as np
import pytest

from ndt_match import Sweep, Tracker

G = 9.80665
UPSIDE_DOWN = np.diag([1.0, -1, -1, 1])


def moved(x=0.0, y=0.0, z=0.0):
    pose = np.eye(4)
    pose[:3, 3] = x, y, z
    return pose


def yaw(pose):
    return np.arctan2(pose[1, 0], pose[0, 0])


@pytest.fixture
def settings(tmp_path):
    def write(text):
        (tmp_path / "settings.yaml").write_text(text)
        return tmp_path / "settings.yaml"

    return write


@pytest.fixture
def parked(matcher, scan, truth):
    """Makes a tracker that stood at the truth until time 1, and calls `push` at 100 Hz till 1.5."""

    def make(push=lambda tracker, time: None, **options):
        tracker = Tracker(matcher, truth, **options)
        for step in range(151):
            push(tracker, step / 100)
            if step <= 100 and step % 10 == 0:
                tracker.track(scan, step / 100)
        return tracker

    return make


def test_an_estimate_is_the_last_scans_and_grows_uncertain(matcher, parked, is_right):
    assert Tracker(matcher).estimate_at(0.0) is None
    tracker = parked()
    now, later = tracker.estimate_at(1.0), tracker.estimate_at(6.0)
    assert is_right(now) and now.time == 1.0 and "1 s, localized at (74.0" in repr(now)
    assert later.status == "degenerate" and later.covariance[0, 0] > 1 > now.covariance[0, 0]


def test_odometry_moves_the_estimate(parked, truth):
    def drive(**keywords):
        def push(tracker, time):
            tracker.push_odometry(time, moved(2 * max(time - 1, 0) ** 2), **keywords)

        return parked(push).estimate_at(1.5)

    found, vague = drive(), drive(twist_covariance=np.eye(6))
    assert found.pose == pytest.approx(truth @ moved(0.5), abs=0.05)
    assert found.linear_velocity == pytest.approx([2, 0, 0], abs=0.4)
    assert vague.covariance[0, 0] > 2 * found.covariance[0, 0]


@pytest.mark.parametrize(("mounting", "sign"), [(None, 1), (UPSIDE_DOWN, -1)])
def test_a_gyro_turns_the_estimate(parked, truth, mounting, sign):
    def turn(**keywords):
        def push(tracker, time):
            tracker.push_imu(time, [0, 0, max(time - 1, 0)], **keywords)

        return parked(push, vehicle_from_imu=mounting).estimate_at(1.5)

    found, vague = turn(), turn(angular_velocity_covariance=0.1 * np.eye(3).ravel())
    assert yaw(np.linalg.inv(truth) @ found.pose) == pytest.approx(sign * 0.125, abs=0.01)
    assert found.angular_velocity == pytest.approx([0, 0, sign * 0.5], abs=0.05)
    assert vague.covariance[5, 5] > 2 * found.covariance[5, 5]


def test_an_accelerometer_moves_the_estimate(parked, truth):
    def speed_up(**keywords):
        def push(tracker, time):
            force = G * truth[2, :3] + [2 * (time > 1), 0, 0]
            tracker.push_imu(time, [0, 0, 0], force, **keywords)

        return parked(push).estimate_at(1.5)

    found, vague = speed_up(), speed_up(acceleration_covariance=10 * np.eye(3))
    assert found.pose == pytest.approx(truth @ moved(0.25), abs=0.05)
    assert found.linear_velocity == pytest.approx([1, 0, 0], abs=0.1)
    assert vague.covariance[0, 0] > 2 * found.covariance[0, 0]


def test_a_fix_moves_the_antenna(parked, truth, settings):
    tracker = parked(antenna=[1, 0, 0], settings=settings("noise:\n  georeference_m: 0"))
    position = (truth @ moved(1))[:2, 3] + [0.6, -0.4]
    tracker.push_fix(2.0, position, covariance=1e-4 * np.eye(2))
    assert (tracker.estimate_at(2.0).pose @ moved(1))[:2, 3] == pytest.approx(position, abs=0.1)


def test_an_imu_in_g_is_named_once(parked, truth):
    with pytest.warns(UserWarning, match="accelerometer_unit_m_s2") as warnings:
        parked(lambda tracker, time: tracker.push_imu(time, [0, 0, 0], truth[2, :3]))
    assert len(warnings) == 1


def test_two_lidars_give_one_pose(matcher, scan, truth, is_right):
    tracker = Tracker(matcher, truth)
    front, rear = scan[scan[:, 0] > 0], scan[scan[:, 0] <= 0]
    sweeps = [
        Sweep(front - [1, 0, 0], 0.0, vehicle_from_sensor=moved(1)),
        Sweep(rear * [1, -1, -1], 0.0, vehicle_from_sensor=UPSIDE_DOWN),
    ]
    found = tracker.track_set(sweeps)
    assert is_right(found) and is_right(found.alignment, truth @ moved(1))
    times = np.linspace(0, 0.1, len(scan))
    found = tracker.track_set([Sweep(np.empty((0, 3)), 0.1), Sweep(scan, 0.1, times)])
    assert found.pose == pytest.approx(truth, abs=0.1) and found.is_deskewed
    blind = tracker.track_set([Sweep(np.empty((0, 3)), 0.2)])
    assert blind.status == "lost" and blind.pose == pytest.approx(truth, abs=0.2)


def test_stale_scans_are_skipped_and_counted(matcher, scan, truth, settings, is_right):
    tracker = Tracker(matcher, truth, settings=settings("max_age_s: 0.25"))
    assert is_right(tracker.track(scan, 0.0, now=0.1))
    first, second = (
        tracker.track(scan, 0.1, now=0.5),
        tracker.track_set([Sweep(scan, 0.2)], now=0.5),
    )
    assert (first.status, first.alignment.reason_code, first.skipped) == ("lost", "stale", 1)
    assert (second.alignment.reason_code, second.skipped) == ("stale", 2)
    assert is_right(tracker.track(scan, 0.3, now=0.5))
    assert tracker.track(scan, 0.4, now=0.5).skipped == 0


def test_an_argument_overrides_the_settings(matcher, scan, truth, settings, is_right):
    path = settings("vehicle_from_sensor: [0, 0, 2, 0, 0, 0]\ndeskew: false")
    vehicle, times = truth @ moved(z=-2), np.linspace(0, 0.1, len(scan))
    found = Tracker(matcher, vehicle, settings=path).track(scan, 0.0, times)
    assert is_right(found, vehicle) and not found.is_deskewed
    tracker = Tracker(matcher, truth, settings=str(path), vehicle_from_sensor=np.eye(4))
    assert is_right(tracker.track(scan, 0.0))


def test_the_settings_give_the_noises(parked, settings):
    nimble = parked(settings=settings("noise:\n  acceleration_m_s2: 6"))
    assert nimble.estimate_at(2.0).covariance[0, 0] > 4 * parked().estimate_at(2.0).covariance[0, 0]


def test_bad_settings_are_refused(matcher, settings):
    with pytest.raises(ValueError, match="max_agee"):
        Tracker(matcher, settings=settings("max_agee: 1"))
    with pytest.raises(FileNotFoundError):
        Tracker(matcher, settings="none.yaml")
    for antenna in [[1, 2], [np.nan, 0, 0]]:
        with pytest.raises(ValueError, match="antenna"):
            Tracker(matcher, antenna=antenna)
    with pytest.raises(ValueError, match="IMU's mounting"):
        Tracker(matcher, vehicle_from_imu=2 * np.eye(4))


def test_a_tracker_goes_on_after_bad_samples(matcher, scan, truth, is_right):
    it, zero, nan = Tracker(matcher, truth), np.zeros(3), np.nan
    for call, words in [
        (lambda: it.push_imu(nan, zero), "stamp"),
        (lambda: it.push_imu(0, [0, 0]), "angular velocity has the shape"),
        (lambda: it.push_imu(0, zero, [0, 0, nan]), "NaN"),
        (lambda: it.push_imu(0, zero, acceleration_covariance=zero), "3x3"),
        (lambda: it.push_imu(0, zero, angular_velocity_covariance=-np.eye(3)), "covariance"),
        (lambda: it.push_odometry(0, truth * nan), "odometry"),
        (lambda: it.push_odometry(0, truth, twist_covariance=truth), "6x6"),
        (lambda: it.push_fix(0, zero), "give 2 numbers"),
        (lambda: it.push_fix(0, [np.inf, 0]), "infinity"),
        (lambda: it.push_fix(0, [0, 0], covariance=[[1, 2], [2, 1]]), "covariance"),
        (lambda: it.estimate_at(nan), "stamp"),
        (lambda: it.track(scan, 0, now=nan), "stamp"),
        (lambda: it.track_set([]), "no sweep"),
        (lambda: it.track_set([Sweep(scan[:, :2], 0)]), "shape"),
        (lambda: Sweep(scan, 0, vehicle_from_sensor=zero[:2]), "mounting"),
        (lambda: it.track_set([Sweep(scan, 0), Sweep(scan, 0, [0.0])]), "1 times for"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    for call in [lambda: it.push_imu(0, None), lambda: it.track_set([scan])]:
        with pytest.raises(TypeError):
            call()
    assert is_right(it.track(scan, 0.0))
