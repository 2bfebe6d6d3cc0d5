"""The names, types and defaults that the nodes were released with. New ones pass."""

import pytest
import yard
from peer import launch_command
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from sensor_msgs.msg import PointCloud2

POSE = "geometry_msgs/msg/PoseWithCovarianceStamped"
CLOUD = "sensor_msgs/msg/PointCloud2"
FIGURE = "autoware_internal_debug_msgs/msg/Float32Stamped"
ARGUMENTS = {
    "localizer": "map points params_file base_frame odom_frame use_sim_time rviz",
    "nav2": "map params_file use_sim_time",
    "ndt_scan_matcher": """node_name param_file client_map_loader input_initial_pose_topic
        input_pointcloud input_regularization_pose_topic input_service_trigger_node
        output_pose_topic output_pose_with_covariance_topic""",
}
SHARED = {"backend": "auto", "device": -1, "gpu_memory_mib": 0, "topic_timeout": 2.0}
# The launch file gives `map_path`, `base_frame_id` and `odom_frame_id`.
LOCALIZER = {
    "cloud_map_topic": "",
    "map_topic": "map",
    "resolution": 0.0,
    "cloud_topics": ["points"],
    "scan_topic": "",
    "imu_topic": "",
    "odometry_topic": "",
    "gnss_topic": "",
    "projection": "",
    "time_field": "",
    "time_unit": 0.0,
    "settings_path": "",
    "global_frame_id": "map",
    "tf_broadcast": True,
    "transform_tolerance": 1.0,
    "max_hold": 0.0,
    "initial_pose.z": 0.0,
    "initial_pose.roll": 0.0,
    "initial_pose.pitch": 0.0,
    "planar": False,
    "threads": 0,
}
SCAN_MATCHER = {
    "frame.map_frame": "map",
    "frame.base_frame": "base_link",
    "frame.ndt_base_frame": "ndt_base_link",
    "ndt.resolution": 2.0,
    "ndt.num_threads": 0,
    "sensor_points.timeout_sec": 1.0,
    "sensor_points.required_distance": 10.0,
    "sensor_points.viewpoint": [0.0, 0.0, 2.0],
    "validation.initial_pose_timeout_sec": 1.0,
    "validation.initial_pose_distance_tolerance_m": 10.0,
    "validation.initial_to_result_distance_tolerance_m": 3.0,
    "validation.critical_upper_bound_exe_time_ms": 100.0,
    "dynamic_map_loading.update_distance": 20.0,
    "dynamic_map_loading.map_radius": 150.0,
    "dynamic_map_loading.lidar_radius": 100.0,
}


@pytest.fixture
def no_parameters(tmp_path):
    """With this file, a node has only the parameters that it reads."""
    (tmp_path / "none.yaml").write_text("other: {ros__parameters: {other: 0}}")
    return tmp_path / "none.yaml"


def assert_defaults(robot, node, expected):
    for name, default in (SHARED | expected).items():
        request = GetParameters.Request(names=[name])
        reply = robot.call(GetParameters, f"/{node}/get_parameters", request)
        values = [parameter_value_to_python(it) for it in reply.values]
        assert [(type(it), it) for it in values] == [(type(default), default)], name
    assert robot.inputs[-1]["unused_parameters"] == ""


def wait_for_names(robot, node, role, expected):
    listed = getattr(robot.node, f"get_{role}_names_and_types_by_node")
    robot.wait(lambda: expected.items() <= {(name, kinds[0]) for name, kinds in listed(node, "/")})


@pytest.mark.parametrize("name", ARGUMENTS)
def test_the_launch_files_take_their_arguments(name):
    arguments = dict.fromkeys(ARGUMENTS[name].split(), "a")
    program, *_ = launch_command(f"{name}.launch.xml", arguments)
    assert program.exists()


def test_the_localizer(robot, localizer, no_parameters):
    robot.equip("/tf", "/points")
    localizer(params_file=no_parameters)
    assert_defaults(robot, "ndt_match", LOCALIZER)
    topics = {"pose": POSE, "estimate": POSE, "aligned": CLOUD, "map": CLOUD}
    topics = {f"/ndt_match/{name}": kind for name, kind in topics.items()}
    wait_for_names(robot, "ndt_match", "publisher", topics)
    (status,) = robot.drive([0])
    assert status["name"] == "ndt_match: localization"
    assert 0 < float(status["inlier_share"]) <= 1 and float(status["execution_time"]) > 0


def test_the_scan_matcher(robot, no_parameters):
    node = "ndt_scan_matcher"
    robot.advertise(PointCloud2, "/points_raw")
    robot.launch("ndt_scan_matcher.launch.xml", {"param_file": no_parameters})
    assert_defaults(robot, node, SCAN_MATCHER)
    published = {
        "/ndt_pose": "geometry_msgs/msg/PoseStamped",
        "/ndt_pose_with_covariance": POSE,
        "/initial_pose_with_covariance": POSE,
        "/initial_to_result_distance": FIGURE,
    }
    wait_for_names(robot, node, "publisher", published)
    taken = {"/ekf_pose_with_covariance": POSE, "/points_raw": CLOUD}
    wait_for_names(robot, node, "subscriber", taken)
    loader = {"/pcd_loader_service": "autoware_map_msgs/srv/GetDifferentialPointCloudMap"}
    wait_for_names(robot, node, "client", loader)
    robot.wait(robot.publishers["/points_raw"].get_subscription_count)
    stamp = yard.stamp_ns(0.0)
    scan = yard.cloud(stamp, "base_link", yard.survey()[:100])
    status = robot.status_after(lambda: robot.send("/points_raw", scan), stamp)
    assert (status["is_activated"], status["skipping_publish_num"]) == ("False", "0")
