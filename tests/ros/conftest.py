"""Run these through `.ci/ros`, which gives them rclpy and a network with nothing but loopback."""

import importlib.util
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

# Jazzy then checks each field's type, as Humble always does.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"


def lacking():
    if not all(map(importlib.util.find_spec, ["rclpy", "ndt_match_ros"])):
        return "rclpy, and the built package"
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        return "a network namespace with nothing but loopback"
    return None


class Skipped(pytest.Module):
    def collect(self):
        reason = f"the ROS tests need {lacking()}; run .ci/ros"
        if os.environ.get("NDT_MATCH_REQUIRE_ROS"):
            pytest.fail(reason)
        return [pytest.Function.from_parent(self, name="all", callobj=lambda: pytest.skip(reason))]


def pytest_pycollect_makemodule(module_path, parent):
    return Skipped.from_parent(parent, path=module_path) if lacking() else None


@pytest.fixture
def robot(tmp_path):
    from peer import Robot

    robot = Robot(tmp_path)
    yield robot
    robot.close()


@pytest.fixture(scope="session")
def yard_map(tmp_path_factory):
    import yard

    import ndt_match

    path = tmp_path_factory.mktemp("yard") / "map.pcd"
    ndt_match.write_cloud(path, yard.survey())
    return path


def simulate(folder, seed):
    command = [sys.executable, "-m", "ndt_match", "simulate", folder, "--drives"]
    subprocess.run([*command, "--seed", str(seed)], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("sample"), 1)


@pytest.fixture
def other_sample(tmp_path):
    return simulate(tmp_path / "other", 2)


@pytest.fixture
def localizer(robot, yard_map):
    """Starts the node in the yard, at the pose of sweep 0 unless that is turned off."""
    import yard
    from geometry_msgs.msg import PoseWithCovarianceStamped
    from tf2_msgs.msg import TFMessage

    def start(parameters=(), environment=None, **arguments):
        robot.listen(PoseWithCovarianceStamped, "/ndt_match/pose")
        robot.listen(TFMessage, "/tf")
        x, y, yaw = map(float, yard.way(0.0))
        start = {"initial_pose.x": x, "initial_pose.y": y, "initial_pose.yaw": yaw}
        parameters = start | {"set_initial_pose": True, "time_limit": 0} | dict(parameters)
        arguments = {"map": yard_map, "use_sim_time": True} | arguments
        robot.launch("localizer.launch.xml", arguments, parameters, environment=environment)
        if parameters.get("map_path", arguments["map"]) == yard_map:
            robot.wait_for_map()

    return start


@pytest.fixture
def emulated_gpu():
    """The variables of a driver that `cargo test` has built, whose launches can be made to fail."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", "target")).resolve()
    drivers = target.glob("tmp/**/libcuda.so.1")
    drivers = [it for it in drivers if b"register_sampled" in it.read_bytes()]
    if not drivers:
        stop = pytest.fail if os.environ.get("NDT_MATCH_REQUIRE_EMULATOR") else pytest.skip
        stop("it needs the emulated driver; run cargo test first")
    folder = max(drivers, key=lambda it: it.stat().st_mtime).parent
    path = f"{folder}:{os.environ['LD_LIBRARY_PATH']}"
    return {
        "LD_LIBRARY_PATH": path,
        "NDT_EMU_FAIL_FUNCTION": "cuLaunchKernel",
        "NDT_EMU_FAIL_STICKY": "1",
    }
