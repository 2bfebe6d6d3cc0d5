"""After each mistake the node says why, and then works once that is mended."""

import subprocess
import time

import numpy as np
import pytest
import yard
from geometry_msgs.msg import PoseWithCovarianceStamped
from peer import ERROR, LATCHED, OK, launch_command
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan, PointCloud2


def test_missing_transforms(robot, localizer):
    robot.equip("/tf", "/imu", "/points", mounts={"laser": np.eye(4)})
    localizer({"imu_topic": "/imu"})
    status = robot.step(0, without=["/tf"])
    assert (status["level"], status["reason_code"]) == (ERROR, "missing_transform")
    assert all(
        it in status["message"] for it in ['"lidar" to "base_link"', "/tf_static", '"laser"']
    )

    robot.mount({"lidar": yard.MOUNTS["lidar"]})
    index = robot.until_localized(1, without=["/tf"])
    assert '"imu" to "base_link"' in robot.problem("missing_transform", "/imu")
    assert "odom_frame_id" in robot.problem("missing_transform", '"odom"')
    assert not robot.links("odom")

    robot.mount(yard.MOUNTS)
    robot.drive(range(index, index + 5))
    robot.wait(lambda: robot.links("odom"))


def test_wrong_frames(robot, localizer):
    robot.equip("/tf", "/points")
    robot.advertise(PoseWithCovarianceStamped, "/initialpose")
    localizer()
    robot.drive(range(3))
    robot.send("/initialpose", yard.given_pose(yard.pose(5, 5), frame="odom"))
    assert "Fixed Frame" in robot.problem("wrong_frame", "the initial pose")
    for frame in ["map", "odom", ""]:
        robot.send("/points", yard.cloud(yard.stamp_ns(0.3), frame, yard.survey()[::20]))
        assert "the sensor's own" in robot.problem("wrong_frame", f'/points: its frame "{frame}"')
    assert robot.step(3)["level"] == OK


def test_mismatched_qos_and_a_map_in_a_wrong_frame(robot, localizer):
    robot.equip("/tf")
    robot.advertise(PointCloud2, "/cloud")
    robot.advertise(PointCloud2, "/points", qos_profile_sensor_data)
    reliable = {"qos_overrides./points.subscription.reliability": "reliable"}
    localizer(reliable | {"map_path": "", "cloud_map_topic": "/cloud"})
    assert "subscription.reliability to best_effort" in robot.problem("qos_mismatch", "/points")
    assert "subscription.durability to volatile" in robot.problem("qos_mismatch", "/cloud")

    for topic, qos in [("/cloud", LATCHED), ("/points", 10)]:
        robot.node.destroy_publisher(robot.publishers[topic])
        robot.advertise(PointCloud2, topic, qos)
    robot.topics.add("/points")
    robot.send("/cloud", yard.cloud(0, "world", yard.survey()))
    assert 'send it in "map"' in robot.problem("bad_map", '"world"')
    robot.wait(robot.publishers["/points"].get_subscription_count)
    assert robot.step(0)["reason_code"] == "no_map"
    robot.send("/cloud", yard.cloud(0, "map", yard.survey()))
    robot.wait_for_map()
    robot.until_localized(1)


def test_silent_topics_and_a_wrong_type(robot, localizer):
    robot.equip("/tf", "/points", "/imu")
    robot.advertise(LaserScan, "/front")
    lidars = ["/points", "/front", "/pionts"]
    localizer({"cloud_topics": lidars, "imu_topic": "/imu", "topic_timeout": 0.5})
    assert "LaserScan, and not sensor_msgs/msg/PointCloud2" in robot.problem("wrong_type", "/front")
    assert robot.problem("silent_topic", "its type: /points").startswith("/pionts: nothing")
    assert "check that the sensor runs" in robot.problem("silent_topic", "/imu")
    assert "--clock" in robot.problem("silent_topic", "/clock")
    status = robot.wait(lambda: robot.statuses)[-1]
    assert (status["level"], status["reason_code"]) == (ERROR, "no_scan")
    for index in range(10):
        robot.play(index)
        time.sleep(0.1)
    robot.until_localized(10)


def test_malformed_clouds(robot, localizer):
    robot.equip("/tf", "/points")
    localizer()
    robot.drive(range(3))
    rows = yard.sweep(3, "lidar", 360, 16)
    overlong, nameless = (yard.cloud_message(yard.stamp_ns(0.3), "lidar", rows) for _ in range(2))
    overlong.width, nameless.fields = 2**32 - 1, nameless.fields[1:]
    for cloud, cause in [
        (overlong, "do not fit its"),
        (nameless, "lacks one of x, y and z"),
        (yard.cloud(0, "lidar", rows)[:5000], "ends before its content"),
    ]:
        robot.send("/points", cloud)
        assert robot.problem("malformed_message", cause).startswith("/points: ")
    for index, empty in enumerate([rows[:0], rows * np.nan], 3):
        robot.play(index, without=["/points"])
        scan = yard.cloud(yard.stamp_ns(0.1 * index), "lidar", empty)
        status = robot.status_after(
            lambda it=scan: robot.send("/points", it), yard.stamp_ns(0.1 * index)
        )
        assert status["level"] == ERROR and "no usable point" in status["message"]
    assert robot.step(5)["level"] == OK


def test_a_bag_without_sim_time_and_a_later_parameter(robot, localizer):
    robot.equip("/tf", "/points")
    localizer(use_sim_time=False)
    assert robot.drive(range(3))[-1]["level"] == OK
    assert "use_sim_time" in robot.problem("clock_mismatch", "/points")
    change = SetParameters.Request(parameters=[Parameter("planar", value=True).to_parameter_msg()])
    (result,) = robot.call(SetParameters, "/ndt_match/set_parameters", change).results
    assert not result.successful and "start the node again" in result.reason


def test_a_map_that_cannot_be_read(robot, localizer):
    robot.equip("/tf", "/points")
    localizer(map=robot.folder / "missing.pcd")
    assert "missing.pcd" in robot.problem("bad_map")
    assert robot.drive(range(1))[0]["reason_code"] == "no_map"


@pytest.mark.parametrize(
    "setting, cause",
    [("planar:=maybe", "give a bool"), ("projection:=Mars", "Mars"), ("map_path:=''", "3D LiDAR")],
)
def test_a_bad_parameter_ends_it_with_a_message(setting, cause):
    command = [*launch_command("localizer.launch.xml", {"map": "map.pcd"}), "-p", setting]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr
