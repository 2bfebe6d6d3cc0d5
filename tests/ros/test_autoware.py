"""A peer that does what Autoware does with `ndt_scan_matcher`, in a simulated street."""

import numpy as np
import pytest
import yaml
import yard
from autoware_internal_debug_msgs.msg import Float32Stamped, Int32Stamped
from autoware_internal_localization_msgs.srv import PoseWithCovarianceStamped as Align
from autoware_map_msgs.msg import PointCloudMapCellWithID
from autoware_map_msgs.srv import GetDifferentialPointCloudMap as GetMap
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from peer import ERROR, OK, SHARE, WARN, is_near, matrix, stamp_of
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import qos_profile_sensor_data
from rclpy.task import Future
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import SetBool
from tf2_msgs.msg import TFMessage

import ndt_match

NS = "/localization/pose_estimator"
POINTS = "/localization/util/downsample/pointcloud"
EKF = "/localization/pose_twist_fusion_filter/biased_pose_with_covariance"
LOADER = "/map/get_differential_pointcloud_map"
POSE = f"{NS}/pose_with_covariance"
NVTL = "nearest_voxel_transformation_likelihood"
# As in an MGRS square.
MAP_FROM_STREET = yard.pose(81_000, 49_000, 40)
BASE_FROM_LIDAR = yard.pose(1.0, 0, 1.8)
GNSS_VARIANCES = [1, 1, 0.01, 0.01, 0.01, 10]
TILE_M = 20


class Street:
    def __init__(self, folder):
        self.map = ndt_match.read_cloud(folder / "map.pcd") + MAP_FROM_STREET[:3, 3]
        self.scans = list(ndt_match.Recording(folder / "second"))
        rows = np.loadtxt(folder / "second.tum")
        self.lidar_poses = [MAP_FROM_STREET @ yard.matrix_of(row[1:]) for row in rows]

    def truth(self, index):
        return self.lidar_poses[index] @ np.linalg.inv(BASE_FROM_LIDAR)

    def scan(self, index):
        """Deskewed, in base_link, as the centroids of a 3 m grid, and at most 1,500 of them."""
        points, shares = self.scans[index].points, self.scans[index].point_times[:, None] / 0.1
        step = np.linalg.inv(self.lidar_poses[index]) @ self.lidar_poses[index + 1]
        points = points + shares * (points @ step[:3, :3].T + step[:3, 3] - points)
        points = points[(abs(points[:, :2]) < 60).all(1)] + BASE_FROM_LIDAR[:3, 3]
        _, cells, counts = np.unique(points // 3, axis=0, return_inverse=True, return_counts=True)
        sums = np.column_stack([np.bincount(cells.ravel(), axis) for axis in points.T])
        return np.random.default_rng(index).permutation(sums / counts[:, None])[:1500]


@pytest.fixture(scope="module")
def street(sample):
    return Street(sample)


class Autoware:
    def __init__(self, robot, street, tmp_path):
        self.robot, self.street, self.requests, self.served = robot, street, [], []
        # The loader replies once this is done.
        self.gate = Future()
        self.gate.set_result(None)
        corners = street.map[:, :2] // TILE_M * TILE_M
        self.tiles = {
            f"{x:.0f}_{y:.0f}": (np.array([x, y]), street.map[(corners == [x, y]).all(1)])
            for x, y in np.unique(corners, axis=0)
        }
        robot.equip()
        robot.advertise(PointCloud2, POINTS, qos_profile_sensor_data)
        robot.advertise(PoseWithCovarianceStamped, EKF, 10)
        robot.listen(TFMessage, "/tf")
        robot.listen(PoseWithCovarianceStamped, POSE)
        robot.listen(PoseStamped, f"{NS}/pose")
        robot.listen(PointCloud2, f"{NS}/points_aligned")
        robot.listen(Int32Stamped, f"{NS}/iteration_num")
        for name in ["exe_time_ms", "transform_probability", NVTL]:
            robot.listen(Float32Stamped, f"{NS}/{name}")

        # Ours, with some of the keys that only Autoware's has, and a radius that makes tiles go.
        file = yaml.safe_load((SHARE / "config/ndt_scan_matcher.yaml").read_text())
        own = file["/**"]["ros__parameters"]
        own["ndt"] |= {"step_size": 0.1, "regularization": {"enable": False}}
        own["covariance"] = {
            "output_pose_covariance": np.diag([0.04] * 3 + [0.001] * 3).ravel().tolist(),
            "covariance_estimation": {"initial_pose_offset_model_x": [0.0, 0.5]},
        }
        own["dynamic_map_loading"] |= {"map_radius": 65.0, "lidar_radius": 5.0}
        own["validation"]["critical_upper_bound_exe_time_ms"] = 60_000.0
        own["use_sim_time"] = True
        (tmp_path / "ndt.yaml").write_text(yaml.safe_dump(file))
        arguments = {
            "param_file": tmp_path / "ndt.yaml",
            "input_pointcloud": POINTS,
            "input_initial_pose_topic": EKF,
            "output_pose_topic": f"{NS}/pose",
            "output_pose_with_covariance_topic": POSE,
            "client_map_loader": LOADER,
        }
        robot.launch("ndt_scan_matcher.launch.xml", arguments, extra=["-r", f"__ns:={NS}"])

    def serve_tiles(self):
        group = ReentrantCallbackGroup()
        self.robot.node.create_service(GetMap, LOADER, self.on_request, callback_group=group)

    async def on_request(self, request, reply):
        self.requests.append(request)
        await self.gate
        centre = np.array([request.area.center_x, request.area.center_y])
        near = {
            name
            for name, (corner, _) in self.tiles.items()
            if np.linalg.norm(centre - centre.clip(corner, corner + TILE_M)) < request.area.radius
        }
        reply.ids_to_remove = sorted(set(request.cached_ids) - near)
        self.served.append(near)
        for name in sorted(near - set(request.cached_ids)):
            cloud = yard.cloud_message(0, "map", self.tiles[name][1])
            reply.new_pointcloud_with_ids.append(
                PointCloudMapCellWithID(cell_id=name, pointcloud=cloud)
            )
        return reply

    def activate(self, is_on):
        assert self.robot.call(SetBool, f"{NS}/trigger_node", SetBool.Request(data=is_on)).success

    def begin_align(self, pose, variances=GNSS_VARIANCES):
        request = Align.Request(pose_with_covariance=yard.given_pose(pose, variances=variances))
        return self.robot.begin_call(Align, f"{NS}/ndt_align_srv", request)

    def align(self, pose):
        future = self.begin_align(pose)
        self.robot.wait(future.done)
        return future.result()

    def step(self, index, points=None, frame="base_link", has_ekf=True):
        """The filter's poses are 0.3 m and 1° off."""
        robot, stamp = self.robot, yard.stamp_ns(0.1 * index)
        robot.set_clock(yard.stamp_ns(0.1 * index + 0.1))
        for at in [index, index + 1] if has_ekf else []:
            pose = self.street.truth(at) @ yard.pose(0.25, -0.15, yaw=0.017)
            variances = [0.01] * 3 + [1e-4] * 3
            robot.send(EKF, yard.given_pose(pose, yard.stamp_ns(0.1 * at), variances=variances))
        scan = yard.cloud(stamp, frame, self.street.scan(index) if points is None else points)
        # The scan can overtake the first poses.
        for _ in range(10 if has_ekf else 1):
            status = robot.status_after(lambda: robot.send(POINTS, scan), stamp)
            if status["reason_code"] != "no_guess":
                break
        return status

    def start_up(self, index):
        self.serve_tiles()
        self.activate(False)
        self.step(index, has_ekf=False)
        reply = self.align(self.street.truth(index) @ yard.pose(1.5, -1, 3, yaw=2.5))
        self.activate(True)
        return reply


@pytest.fixture
def autoware(robot, street, tmp_path):
    return Autoware(robot, street, tmp_path)


def test_it_starts_up_and_follows_a_drive_through_the_tiles(robot, street, autoware):
    reply = autoware.start_up(15)
    given = reply.pose_with_covariance
    assert reply.success and reply.reliable and is_near(matrix(given.pose.pose), street.truth(15))
    assert (stamp_of(given.header), given.header.frame_id) == (yard.stamp_ns(1.5), "map")
    assert list(given.pose.covariance[::7]) == GNSS_VARIANCES
    assert robot.inputs[0]["unused_parameters"] == (
        "covariance.covariance_estimation.initial_pose_offset_model_x, ndt.regularization.enable, "
        "ndt.step_size"
    )

    indices, statuses = range(16, 70), []
    for index in indices:
        statuses.append(autoware.step(index))
        # The drive is faster than the node's look at the tiles, once a second.
        if index % 15 == 0:
            robot.wait(lambda index=index: len(autoware.requests) >= index // 15)
    requests, served = autoware.requests, autoware.served
    assert all(set(it.cached_ids) == held for it, held in zip(requests[1:], served))
    assert requests[-1].area.radius == 65 and served[0] - set(requests[-1].cached_ids)

    expected = {"name": "ndt_scan_matcher: scan_matching_status", "hardware_id": "ndt_scan_matcher"}
    assert all((expected | {"level": OK}).items() <= it.items() for it in statuses), statuses
    robot.wait(lambda: all(len(it) == len(indices) for it in robot.heard.values()))
    for index, pose, plain in zip(indices, robot.heard[POSE], robot.heard[f"{NS}/pose"]):
        assert stamp_of(pose.header) == yard.stamp_ns(0.1 * index) and plain.pose == pose.pose.pose
        assert is_near(matrix(plain.pose), street.truth(index))
        assert np.allclose(pose.pose.covariance[::7], [0.04] * 3 + [0.001] * 3, rtol=0.02)
    assert len(robot.links("ndt_base_link")) == len(indices) and not robot.links("base_link")

    pose, scan = matrix(plain.pose), street.scan(index).astype(np.float32)
    matcher = ndt_match.Matcher(street.map.astype(np.float32), 2.0)
    scores = matcher.align(scan, pose, max_iterations=0, scores=True).scores
    for topic, name in [("transform_probability", "transform_probability"), (NVTL, "nvtl")]:
        assert robot.heard[f"{NS}/{topic}"][-1].data == pytest.approx(scores[name], rel=0.01)
        assert float(statuses[-1][topic]) == pytest.approx(scores[name], rel=0.01)
    aligned = np.frombuffer(robot.heard[f"{NS}/points_aligned"][-1].data, "<f4").reshape(-1, 3)
    assert np.allclose(aligned, scan @ pose[:3, :3].T + pose[:3, 3], rtol=0, atol=0.02)


def test_a_scan_of_another_place_gets_no_pose(robot, street, autoware, other_sample):
    assert autoware.start_up(30).success
    other = Street(other_sample)
    for index in range(31, 41):
        status = autoware.step(index, other.scan(index) if index % 2 else street.scan(index + 25))
        assert status["level"] == WARN and status["skipping_publish_num"] == str(index - 30)
    reply = autoware.align(street.truth(40))
    assert not reply.success and not reply.reliable
    assert robot.problem("no_initial_pose")
    assert autoware.step(41)["level"] == OK
    robot.wait(lambda: robot.heard[POSE] and len(robot.links("ndt_base_link")) == 11)
    assert list(robot.poses(POSE)) == [41]


def test_each_scan_that_is_not_matched_says_why(robot, street, autoware):
    assert not autoware.align(street.truth(30)).success
    assert "start the map loader" in robot.problem("bad_map", LOADER)
    assert robot.problem("no_initial_pose", "no usable scan")

    def check(status, level, code):
        assert (status["level"], status["reason_code"]) == (level, code)

    check(autoware.step(30), WARN, "inactive")
    autoware.activate(True)
    check(autoware.step(31, has_ekf=False), WARN, "no_guess")
    check(autoware.step(32), WARN, "no_map")
    check(autoware.step(33, frame="velodyne_top"), ERROR, "missing_transform")
    check(autoware.step(34, street.scan(34) / 20), WARN, "short_scan")
    check(autoware.step(35, np.zeros((0, 3))), WARN, "empty_scan")
    check(autoware.step(50, has_ekf=False), WARN, "no_guess")
    robot.send(POINTS, yard.cloud(0, "base_link", street.scan(30))[:500])
    robot.wait(lambda: [it for it in robot.statuses if it["reason_code"] == "malformed_message"])
    robot.send(EKF, yard.given_pose(street.truth(30), frame="odom"))
    assert robot.problem("wrong_frame", EKF)
    assert not robot.heard[POSE]

    autoware.serve_tiles()
    robot.mount({"velodyne_top": BASE_FROM_LIDAR})
    own = street.scan(36) - BASE_FROM_LIDAR[:3, 3]
    robot.wait(lambda: autoware.step(36, own, "velodyne_top")["level"] == OK)
    assert is_near(robot.wait(lambda: robot.poses(POSE))[36], street.truth(36))


def test_a_slow_map_loader_holds_up_no_scan_and_no_other_service(robot, street, autoware):
    assert autoware.start_up(30).success
    autoware.gate = Future(executor=robot.executor)
    pending = autoware.begin_align(street.truth(38))
    robot.wait(lambda: len(autoware.requests) == 2)
    autoware.activate(True)
    assert all(autoware.step(index)["level"] == OK for index in range(31, 39))
    assert not pending.done()
    autoware.gate.set_result(None)
    robot.wait(pending.done)
    assert is_near(matrix(pending.result().pose_with_covariance.pose.pose), street.truth(38))
