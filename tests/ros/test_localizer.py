"""The localizer on its own."""

import os
import sqlite3
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
import yard
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav2_msgs.srv import SetInitialPose
from peer import LATCHED, OK, PROGRAMS, WARN, error, is_near, matrix, stamp_of
from sensor_msgs.msg import NavSatFix, PointCloud2
from std_srvs.srv import Empty

import ndt_match

POSE = "/ndt_match/pose"
AIDS = {"imu_topic": "/imu", "odometry_topic": "/odom"}


def tracked_by_the_command(folder, map_path, topics, sweeps, flags):
    recorded = [(-1.0, "/tf_static", yard.transforms(0, "base_link", yard.MOUNTS))]
    recorded += yard.messages(-1, {"/tf", "/imu", "/odom"})
    recorded += [it for index in range(sweeps) for it in yard.messages(index, topics)]
    names = list(yard.TYPES)
    bag = sqlite3.connect(folder / "drive.db3")
    bag.execute("CREATE TABLE topics (id INTEGER PRIMARY KEY, name, type, serialization_format)")
    bag.execute("CREATE TABLE messages (id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
    for number, (name, kind) in enumerate(yard.TYPES.items()):
        kind = f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}"
        bag.execute("INSERT INTO topics VALUES (?, ?, ?, 'cdr')", (number, name, kind))
    rows = [(names.index(topic), yard.stamp_ns(time_s), data) for time_s, topic, data in recorded]
    bag.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)
    bag.commit()
    bag.close()
    guess = "{} {} 0 0 0 {}".format(*yard.way(0.0))
    flags += f" --base-frame base_link --imu /imu --odometry /odom -o {folder}/path.tum"
    command = [sys.executable, "-m", "ndt_match", "track", map_path, folder / "drive.db3"]
    subprocess.run([*command, "--guess", guess, *flags.split()], check=True, capture_output=True)
    return [yard.matrix_of(row[1:]) for row in np.loadtxt(folder / "path.tum")]


@pytest.mark.parametrize("lidars", [["/points"], ["/points", "/rear"]])
def test_the_poses_are_those_of_track_and_the_correction_composes_to_them(
    robot, localizer, yard_map, lidars
):
    robot.equip("/tf", "/imu", "/odom", *lidars)
    localizer(AIDS | {"cloud_topics": lidars})
    statuses = robot.drive(range(60))
    robot.wait(lambda: len(robot.heard[POSE]) == len(robot.links("odom")) == 60)

    flags = " ".join(f"--topic {topic}" for topic in lidars)
    wanted = tracked_by_the_command(robot.folder, yard_map, robot.topics, 60, flags)
    for index, (pose, link) in enumerate(zip(robot.heard[POSE], robot.links("odom"))):
        found, stamp = matrix(pose.pose.pose), yard.stamp_ns(0.1 * index)
        assert (stamp_of(pose.header), stamp_of(link.header)) == (stamp, stamp + 10**9)
        assert is_near(found, wanted[index], 0.01, 0.1), (index, error(found, wanted[index]))
        assert is_near(found, yard.truth(0.1 * index))
        assert is_near(matrix(link.transform) @ yard.odom_from_base(0.1 * index), found, 1e-3, 0.01)
        assert 0 < np.linalg.eigvalsh(pose.pose.covariance.reshape(6, 6))[0] < 0.01
    expected = {"name": "ndt_match: localization", "level": OK, "status": "localized"}
    expected |= {"sensor_points_size": str(5760 * len(lidars)), "dropped_scans": "0"}
    assert all(
        expected.items() <= it.items() and it["backend"] in ("cpu", "gpu") for it in statuses
    )
    assert robot.inputs[-1]["unused_parameters"] == ""


def test_it_searches_a_latched_map_with_no_odometry_and_shows_the_scan_on_it(robot, localizer):
    robot.equip("/points")
    robot.advertise(PointCloud2, "/cloud", LATCHED)
    robot.send("/cloud", yard.cloud(0, "map", yard.survey()))
    robot.listen(PointCloud2, "/ndt_match/aligned")
    robot.listen(PointCloud2, "/ndt_match/map", LATCHED)
    parameters = {"map_path": "", "cloud_map_topic": "/cloud", "set_initial_pose": False}
    localizer(parameters | {"time_limit": 0.05}, odom_frame="none")
    index = robot.until_localized(70)
    robot.send("/cloud", yard.cloud(0, "map", yard.survey()[::2]))
    robot.wait_for_map(2)
    index = robot.until_localized(index)

    stamp = yard.stamp_ns(0.1 * (index - 1))
    link = robot.wait(
        lambda: [it for it in robot.links("base_link") if stamp_of(it.header) == stamp]
    )
    assert is_near(matrix(link[0].transform), yard.truth(0.1 * (index - 1)))
    shown = robot.heard["/ndt_match/aligned"]
    robot.wait(
        lambda: shown and stamp_of(shown[-1].header) == stamp and robot.heard["/ndt_match/map"]
    )
    points = np.frombuffer(shown[-1].data, "<f4").reshape(-1, 1, 3)
    outside_m = np.maximum(yard.BOXES[:, 0] - points, points - yard.BOXES[:, 1]).max(2).min(1)
    assert len(points) > 4000 and np.quantile(abs(outside_m), 0.99) < 0.08
    assert robot.heard["/ndt_match/map"][0].width > 1000


def test_an_untrusted_pose_is_not_published_and_its_correction_is_held_for_a_while(
    robot, localizer
):
    robot.equip("/tf", "/points")
    localizer({"max_hold": 0.45})
    robot.drive(range(10))
    for index in range(10, 18):
        stamp = yard.stamp_ns(0.1 * index)
        elsewhere = yard.sweep(index, "lidar", 360, 16) * [0.37, 1.9, 1, 1]
        robot.play(index, without=["/points"])
        scan = yard.cloud(stamp, "lidar", elsewhere)
        status = robot.status_after(lambda scan=scan: robot.send("/points", scan), stamp)
        assert status["level"] != OK and status["status"] != "localized" and status["reason_code"]
    last = robot.until_localized(18) - 1
    robot.wait(lambda: last in robot.poses(POSE) and len(robot.links("odom")) >= 15)
    assert list(robot.poses(POSE)) == [*range(10), last]
    links = robot.links("odom")
    assert len(links) == 15 and all(it.transform == links[9].transform for it in links[10:14])


def test_the_newest_scan_wins_and_the_others_are_counted(robot, localizer):
    robot.equip("/tf", "/points")
    localizer()
    robot.drive(range(5))
    # The sweeps wait for the odometry, so all three are due at once.
    for index in (5, 6, 7):
        robot.send("/points", yard.messages(index, {"/points"})[0][2])
    count = len(robot.inputs)
    robot.wait(lambda: len(robot.inputs) > count + 1)
    stamp = yard.stamp_ns(0.803)
    link = yard.transforms(stamp, "odom", {"base_link": yard.odom_from_base(0.803)})
    status = robot.status_after(lambda: robot.send("/tf", link), yard.stamp_ns(0.7))
    assert (status["status"], status["dropped_scans"], status["missed_scans"]) == (
        "localized",
        "2",
        "0",
    )
    robot.play(8, without=["/points"])
    assert robot.step(9)["missed_scans"] == "1"


@pytest.fixture
def two_yards(robot):
    """A map in which no scan tells whether the robot is in the yard or 100 m east of it."""
    yards = [yard.survey() + np.array([shift_m, 0, 0]) for shift_m in (0, 100)]
    ndt_match.write_cloud(robot.folder / "two.pcd", np.concatenate(yards))
    return robot.folder / "two.pcd"


def check_drive(robot, indices, east_m=0):
    """Each scan gives a pose in that yard, and a correction that composes to it."""
    robot.heard[POSE].clear()
    assert all(it["level"] == OK for it in robot.drive(indices))
    last = yard.stamp_ns(0.1 * indices[-1] + 1)
    robot.wait(lambda: indices[-1] in robot.poses(POSE))
    robot.wait(lambda: [stamp_of(it.header) for it in robot.links("odom")[-1:]] == [last])
    for index, link in zip(indices, robot.links("odom")[-len(indices) :], strict=True):
        truth = yard.pose(east_m) @ yard.truth(0.1 * index)
        assert is_near(robot.poses(POSE)[index], truth)
        assert is_near(matrix(link.transform) @ yard.odom_from_base(0.1 * index), truth)


def test_a_bag_that_is_wound_back_starts_from_what_is_known_of_that_moment(
    robot, localizer, two_yards
):
    robot.equip("/tf", "/imu", "/odom", "/points")
    robot.advertise(PoseWithCovarianceStamped, "/initialpose")
    localizer(AIDS, map=two_yards)
    robot.wait_for_map()
    robot.wind_back(0)
    check_drive(robot, range(20))
    robot.send("/points", yard.cloud(0, "lidar", yard.sweep(20, "lidar", 360, 16)))
    assert robot.problem("clock_mismatch", "gone back")
    check_drive(robot, range(20, 40))

    robot.wind_back(20)
    assert robot.drive(range(20, 22))[-1]["reason_code"] == "rival"
    robot.wind_back(0)
    check_drive(robot, range(20))

    robot.send("/initialpose", yard.given_pose(yard.pose(100) @ yard.truth(0.0)))
    robot.wait(lambda: "from an initial pose" in robot.log())
    robot.wind_back(0)
    check_drive(robot, range(5), east_m=100)


def test_the_services_do_start_afresh(robot, localizer, two_yards):
    robot.equip("/tf", "/points")
    localizer(map=two_yards)
    robot.wait_for_map()
    check_drive(robot, range(3))
    robot.call(Empty, "/reinitialize_global_localization")
    assert [it["reason_code"] for it in robot.drive(range(3, 6))] == ["rival"] * 3
    given = yard.given_pose(yard.pose(100) @ yard.truth(0.6))
    robot.call(SetInitialPose, "/set_initial_pose", SetInitialPose.Request(pose=given))
    check_drive(robot, range(6, 9), east_m=100)


def test_the_correction_is_right_after_the_clock_steps_back(robot, localizer):
    robot.equip("/tf", "/points")
    localizer(use_sim_time=False)
    robot.drive(range(30))
    epoch_ns = yard.EPOCH_NS - 2_007_000_000
    for index in range(30, 40):
        sent = yard.messages(index, robot.topics, epoch_ns)
        robot.status_after(
            lambda sent=sent: [(robot.send(*it[1:]), time.sleep(0.002)) for it in sent],
            yard.stamp_ns(0.1 * index, epoch_ns),
        )
    last = yard.stamp_ns(4.9, epoch_ns)
    robot.wait(lambda: stamp_of(robot.links("odom")[-1].header) == last)
    for link in robot.links("odom")[30:]:
        time_s = 1e-9 * (stamp_of(link.header) - epoch_ns) - 1
        assert is_near(matrix(link.transform) @ yard.odom_from_base(time_s), yard.truth(time_s))


def test_a_correction_is_not_repeated_once_the_odometry_has_died(robot, localizer):
    robot.equip("/tf", "/points")
    localizer()
    robot.drive(range(3))
    robot.play(3, without=["/tf"])
    status = robot.step(12, without=["/tf"])
    assert (status["status"], status["level"]) == ("localized", WARN)
    assert '"base_link" to "odom"' in status["message"]
    check_drive(robot, range(14, 16))
    assert yard.stamp_ns(2.2) not in [stamp_of(it.header) for it in robot.links("odom")]


def test_a_sweep_that_is_lost_holds_up_no_later_set(robot, localizer):
    robot.equip("/tf", "/points", "/rear")
    localizer({"cloud_topics": ["/points", "/rear"]})
    robot.drive(range(3))
    robot.play(3, without=["/rear"])
    status = robot.step(4)
    assert (status["level"], status["dropped_scans"], status["missed_scans"]) == (OK, "1", "1")


def test_sensors_may_start_late_and_drop_out(robot, localizer):
    robot.equip("/tf", "/imu", "/points", "/rear")
    localizer({"imu_topic": "/imu", "cloud_topics": ["/points", "/rear"]})
    robot.drive(range(10), without=["/imu"])
    assert robot.drive(range(10, 20))[-1]["status"] == "localized"
    for index in range(20, 30):
        robot.play(index, without=["/imu", "/points"])
        time.sleep(0.1)
    index = robot.until_localized(30, without=["/imu", "/points"])
    assert robot.statuses[-1]["sensor_points_size"] == "5760"
    robot.wait(lambda: index - 1 in robot.poses(POSE))
    assert all(is_near(pose, yard.truth(0.1 * at)) for at, pose in robot.poses(POSE).items())


def test_a_pose_drawn_from_above_finds_ground_at_any_height(robot, localizer):
    ndt_match.write_cloud(robot.folder / "hill.pcd", yard.survey() + np.array([0, 0, 40.0]))
    robot.equip("/tf", "/points")
    robot.advertise(PoseWithCovarianceStamped, "/initialpose")
    localizer({"set_initial_pose": False}, map=robot.folder / "hill.pcd")
    robot.send("/initialpose", yard.given_pose(yard.truth(0.0) @ yard.pose(0.5, -0.4, yaw=0.2)))
    robot.wait(lambda: "from an initial pose" in robot.log())
    robot.wait_for_map()
    robot.drive(range(5))
    robot.wait(lambda: 4 in robot.poses(POSE))
    assert is_near(robot.poses(POSE)[4], yard.pose(z=40) @ yard.truth(0.4))


def test_a_fix_tells_two_yards_apart(robot, localizer):
    # On zone 31's central meridian at the equator, a degree is this long.
    metres = 0.9996 * np.array([111_319.491, 110_574.276])
    there = yard.pose(500_300, 100)
    yards = [yard.survey() + there[:3, 3] + [shift_m, 0, 0] for shift_m in (0, -300)]
    np.savetxt(robot.folder / "two.xyz", np.concatenate(yards), "%.3f")
    robot.equip("/tf", "/points")
    robot.advertise(NavSatFix, "/fix")
    parameters = {"set_initial_pose": False, "gnss_topic": "/fix", "projection": "UTM 31N"}
    localizer(parameters, map=robot.folder / "two.xyz")
    robot.wait_for_map()
    assert robot.drive(range(1))[0]["reason_code"] == "rival"
    for index in range(1, 8):
        east, north = ((there @ yard.truth(0.1 * index))[:2, 3] - [499_999, 0]) / metres
        head = yard.header(yard.stamp_ns(0.1 * index), "base_link")
        fix = NavSatFix(header=head, latitude=north, longitude=3 + east)
        fix.status.status = 0 if index > 1 else -1
        robot.send("/fix", fix)
        robot.step(index)
    assert robot.problem("no_fix", "/fix")
    robot.wait(lambda: 7 in robot.poses(POSE))
    assert is_near(robot.poses(POSE)[7], there @ yard.truth(0.7))


def test_large_scans_reuse_their_memory(robot, localizer):
    """Fresh pages are slow. The variable has glibc do its worst, as it may anyway."""
    robot.equip("/points")
    localizer(environment={"MALLOC_TRIM_THRESHOLD_": "131072"})
    faults = []
    for index in range(12):
        [(_, topic, cdr)] = yard.messages(index, {"/points"}, rays=(1024, 64))
        robot.set_clock(yard.stamp_ns(0.1 * index + 0.105))
        robot.status_after(partial(robot.send, topic, cdr), yard.stamp_ns(0.1 * index))
        faults.append(int(robot.process_stat()[7]))
    assert np.median(np.diff(faults)) * os.sysconf("SC_PAGE_SIZE") < len(cdr), np.diff(faults)


def test_it_carries_on_with_the_cpu_if_the_gpu_fails(robot, localizer, emulated_gpu):
    robot.equip("/tf", "/points")
    localizer(environment=emulated_gpu | {"NDT_EMU_FAIL_CALL": "40"})
    first = robot.until_localized(0)
    statuses = robot.drive(range(first, first + 20))
    assert [it["message"] for it in statuses] == 20 * ["localized"]
    assert (statuses[0]["backend"], statuses[0]["fallback"]) == ("gpu", "")
    assert statuses[-1]["backend"] == "cpu" and statuses[-1]["fallback"]


def test_the_manuals_sample_gives_poses(robot, sample):
    robot.listen(PoseWithCovarianceStamped, "/ndt_match/pose")
    arguments = {"map": sample / "map.pcd", "odom_frame": "none"}
    robot.launch("localizer.launch.xml", arguments)
    robot.wait_for_map()
    command = [PROGRAMS / "play_scans", sample / "second"]
    subprocess.run(command, env=os.environ | {"ROS_DOMAIN_ID": str(robot.domain)}, check=True)
    first_ns = min(int(it.get("topic_time_stamp", 2**63)) for it in robot.statuses)
    truth = np.loadtxt(sample / "second.tum")
    for pose in robot.wait(lambda: robot.heard[POSE]):
        index = round((stamp_of(pose.header) - first_ns) / 1e8)
        # The first scan or two may pass before the node has found the player.
        near = [yard.matrix_of(row[1:]) for row in truth[index : index + 5]]
        assert any(is_near(matrix(pose.pose.pose), it) for it in near)
