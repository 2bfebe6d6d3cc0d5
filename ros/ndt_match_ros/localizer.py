"""The node that tracks by itself, and that takes AMCL's place."""

import importlib.util

from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Imu, LaserScan, NavSatFix, PointCloud2
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage

from ndt_match._native import Answer, Found, LiveTracker, Problem

from . import messages
from .diagnostics import ERROR, describe
from .map_source import MapSource
from .node import LATCHED, SAMPLES, SCANS, MatchingNode, spin

AXES = ["x", "y", "z", "roll", "pitch", "yaw"]


class Localizer(MatchingNode):
    def __init__(self) -> None:
        super().__init__("ndt_match", "localization")
        get = self.settings.get
        self._map_frame = get("global_frame_id", "map")
        # A launch argument cannot be empty.
        self._odom_frame = "" if (frame := get("odom_frame_id", "odom")) == "none" else frame
        self._base_frame = get("base_frame_id", "base_link")
        self._is_broadcast = get("tf_broadcast", True)
        self._tolerance_ns = round(1e9 * get("transform_tolerance", 1.0))
        self._map = MapSource(self, self._map_frame, lambda it: self._tracker.set_map(it))
        self._tracker = self._make_tracker()

        self._pose = self.create_publisher(PoseWithCovarianceStamped, "~/pose", LATCHED)
        self._estimate = self.create_publisher(PoseWithCovarianceStamped, "~/estimate", 10)
        self._aligned = self.create_publisher(PointCloud2, "~/aligned", 1)
        self._tf = self.create_publisher(TFMessage, "/tf", 100)

        qos = QoSProfile(depth=10)
        self.listen(PoseWithCovarianceStamped, "initialpose", qos, self._reset, is_needed=False)
        self.create_service(Empty, "reinitialize_global_localization", self._on_search)
        # Every scan is an update, whether the vehicle moves or not.
        self.create_service(Empty, "request_nomotion_update", lambda _request, reply: reply)
        self.create_service(GetState, "~/get_state", self._on_get_state)
        if importlib.util.find_spec("nav2_msgs"):
            self._serve_initial_pose()

    def _serve_initial_pose(self) -> None:
        from nav2_msgs.srv import SetInitialPose as Service

        def on_request(request: Service.Request, reply: Service.Response) -> Service.Response:
            self._reset(serialize_message(request.pose))
            return reply

        self.create_service(Service, "set_initial_pose", on_request)

    def _make_tracker(self) -> LiveTracker:
        get = self.settings.get
        others = {}
        for name, kind in [("imu", Imu), ("odometry", Odometry), ("gnss", NavSatFix)]:
            if topic := get(f"{name}_topic", ""):
                others[name] = self.listen(kind, topic, SAMPLES)
        laser = get("scan_topic", "")
        clouds = [it for it in get("cloud_topics", ["" if laser else "points"]) if it]
        if not clouds and not laser:
            raise ValueError("no LiDAR is named; give `cloud_topics` or `scan_topic`")
        lidars = [self.listen(PointCloud2, topic, SCANS) for topic in clouds]
        lidars += [self.listen(LaserScan, laser, SCANS)] if laser else []
        is_planar = get("planar", not clouds)
        if self._map.is_grid and not is_planar:
            raise ValueError(
                "an occupancy grid suits only flat scans; for a 3D LiDAR give `map_path` or "
                "`cloud_map_topic`, and for a 2D laser `scan_topic`, or `planar`"
            )
        return LiveTracker(
            lidars,
            (self._map_frame, self._odom_frame or None, self._base_frame),
            [get(f"initial_pose.{axis}", 0.0) for axis in AXES],
            has_initial_pose=get("set_initial_pose", False),
            has_odometry_topic="odometry" in others,
            is_replay=get("use_sim_time", False),
            max_hold=get("max_hold", 0.0) or None,
            settings=get("settings_path", "") or None,
            time_field=get("time_field", "") or None,
            time_unit=get("time_unit", 0.0) or None,
            projection=get("projection", "") or None,
            projected_map=self._map.path if "gnss" in others and self._map.path else None,
            planar=is_planar,
            time_limit=get("time_limit", 0.1) or None,
        )

    def push(self, topic: str, kind: str, cdr: bytes, now_s: float) -> Problem | None:
        return self._tracker.push(topic, kind, cdr, now_s)

    def poll(self, now_s: float) -> Answer | None:
        return self._tracker.poll(now_s)

    def publish(self, answer: Answer) -> None:
        found, head = answer.found, messages.header(answer.stamp_ns, self._map_frame)
        status = found.alignment.status if isinstance(found, Found) else "lost"
        if isinstance(found, Found) and status != "lost":
            pose = messages.pose(head, found.pose, found.covariance)
            if status == "localized":
                self._pose.publish(pose)
                if self._is_broadcast and not self._odom_frame:
                    self._tf.publish(messages.transform(head, self._base_frame, found.pose))
            self._estimate.publish(pose)
        if self._is_broadcast and answer.map_from_odom:
            ahead = messages.header(answer.stamp_ns + self._tolerance_ns, self._map_frame)
            self._tf.publish(messages.transform(ahead, self._odom_frame, answer.map_from_odom))
        self.diagnostics.publish_status(*describe(answer, self._map.matcher, lost_level=ERROR))
        if status != "lost" and self._aligned.get_subscription_count():
            self._aligned.publish(messages.cloud(head, self._tracker.aligned()))

    def tick(self) -> None:
        super().tick()
        self._map.show()

    def _reset(self, cdr: bytes | None) -> None:
        if problem := self._tracker.reset(cdr):
            text = f"the initial pose: {problem.text}"
            self.diagnostics.report(Problem(problem.code, text, True))
        else:
            self.get_logger().info("starting from an initial pose" if cdr else "searching the map")

    def _on_search(self, _request: Empty.Request, reply: Empty.Response) -> Empty.Response:
        self._reset(None)
        return reply

    def _on_get_state(self, _: GetState.Request, reply: GetState.Response) -> GetState.Response:
        """Nav2's `waitUntilNav2Active` asks this of AMCL."""
        active = State(id=State.PRIMARY_STATE_ACTIVE, label="active")
        inactive = State(id=State.PRIMARY_STATE_INACTIVE, label="inactive")
        reply.current_state = active if self._map.matcher else inactive
        return reply


def main() -> None:
    spin(Localizer)
