"""A peer that does what Nav2 does with AMCL."""

import pytest
import yard
from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.srv import GetState
from nav2_msgs.srv import SetInitialPose
from nav_msgs.msg import OccupancyGrid
from peer import LATCHED, is_near, matrix, stamp_of
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage

# A user's own file, with keys that only AMCL needs.
PARAMETERS = """
amcl:
  ros__parameters:
    alpha1: 0.2
    base_frame_id: base_link
    max_particles: 2000
    robot_model_type: nav2_amcl::DifferentialMotionModel
    tf_broadcast: true
    transform_tolerance: 1
    {}
controller_server:
  ros__parameters:
    controller_frequency: 20.0
"""


@pytest.mark.parametrize("sensor", ["/scan", "/points"])
def test_the_transform_is_always_current_and_right(robot, yard_map, sensor):
    robot.equip("/tf", sensor)
    robot.advertise(OccupancyGrid, "/map", LATCHED)
    robot.advertise(PoseWithCovarianceStamped, "/initialpose")
    robot.listen(PoseWithCovarianceStamped, "/amcl_pose")
    robot.listen(TFMessage, "/tf")
    robot.send("/map", yard.grid())
    in_3d = f"scan_topic: ''\n    cloud_topics: [points]\n    map_path: {yard_map}"
    own = robot.folder / "nav2_params.yaml"
    own.write_text(PARAMETERS.format(in_3d if sensor == "/points" else "scan_topic: scan"))
    robot.launch("nav2.launch.xml", {"map": "map.yaml", "params_file": own, "use_sim_time": True})
    robot.wait(lambda: robot.call(GetState, "/amcl/get_state").current_state.label == "active")
    assert robot.inputs[0]["unused_parameters"] == "alpha1, max_particles, robot_model_type"

    off = yard.pose(0.4, -0.3, yaw=0.15)
    robot.send("/initialpose", yard.given_pose(yard.truth(0.0) @ off))
    robot.wait(lambda: "from an initial pose" in robot.log())
    robot.play(-1, without=[sensor])
    first = robot.until_localized(0) - 1
    robot.call(Empty, "/request_nomotion_update")
    robot.drive(range(first + 1, first + 10))

    robot.call(Empty, "/reinitialize_global_localization")
    assert "searching the map" in robot.log()
    index = robot.until_localized(first + 10)

    given = yard.given_pose(yard.truth(0.1 * index) @ off, variances=[0] * 6)
    robot.call(SetInitialPose, "/set_initial_pose", SetInitialPose.Request(pose=given))
    assert robot.log().count("from an initial pose") == 2
    end = robot.until_localized(index)

    robot.wait(lambda: len(robot.links("odom")) == end - first)
    for index, link in enumerate(robot.links("odom"), first):
        assert stamp_of(link.header) == yard.stamp_ns(0.1 * index + 1.0)
        composed = matrix(link.transform) @ yard.odom_from_base(0.1 * index)
        assert is_near(composed, yard.truth(0.1 * index), metres=0.25)
    assert all(is_near(it, yard.truth(0.1 * at)) for at, it in robot.poses("/amcl_pose").items())

    late = []
    robot.node.create_subscription(PoseWithCovarianceStamped, "/amcl_pose", late.append, LATCHED)
    assert stamp_of(robot.wait(lambda: late)[0].header) == yard.stamp_ns(0.1 * (end - 1))
