"""The node that takes the place of Autoware's `ndt_scan_matcher`."""

import math

from autoware_internal_debug_msgs.msg import Float32Stamped, Int32Stamped
from autoware_internal_localization_msgs.srv import PoseWithCovarianceStamped as Align
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.serialization import serialize_message
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import SetBool
from tf2_msgs.msg import TFMessage

from ndt_match._native import Answer, Found, GuidedMatcher, Matcher, Problem

from . import messages
from .diagnostics import ERROR, OK, WARN, describe
from .node import SAMPLES, SCANS, MatchingNode, spin
from .tiles import Tiles

NVTL = "nearest_voxel_transformation_likelihood"
FIGURES = ["exe_time_ms", "transform_probability", NVTL, "initial_to_result_distance"]
# Autoware's own output covariance.
VARIANCES = [0.0225] * 3 + [0.000625] * 3


class ScanMatcher(MatchingNode):
    def __init__(self) -> None:
        super().__init__("ndt_scan_matcher", "scan_matching_status")
        get = self.settings.get
        self._map_frame = get("frame.map_frame", "map")
        self._ndt_frame = get("frame.ndt_base_frame", "ndt_base_link")
        self._max_shift_m = get("validation.initial_to_result_distance_tolerance_m", 3.0)
        self._max_ms = get("validation.critical_upper_bound_exe_time_ms", 100.0)
        self._skipped = 0
        options = self.matcher_options("ndt.num_threads")
        self._map = Matcher.empty(get("ndt.resolution", 2.0), **options)
        self._tiles, self._matcher = Tiles(self, self._map), self._guide(self._map)
        self.get_logger().info(f"matching on {self._map.device or 'the CPU'}")

        self.listen(PoseWithCovarianceStamped, "ekf_pose_with_covariance", SAMPLES, is_needed=False)
        self.listen(PointCloud2, "points_raw", SCANS)
        publisher = self.create_publisher
        self._pose = publisher(PoseWithCovarianceStamped, "ndt_pose_with_covariance", 10)
        self._plain_pose = publisher(PoseStamped, "ndt_pose", 10)
        self._guess = publisher(PoseWithCovarianceStamped, "initial_pose_with_covariance", 10)
        self._aligned = publisher(PointCloud2, "points_aligned", 10)
        self._tf = publisher(TFMessage, "/tf", 100)
        self._iterations = publisher(Int32Stamped, "iteration_num", 10)
        self._figures = {name: publisher(Float32Stamped, name, 10) for name in FIGURES}

        self.create_service(SetBool, "trigger_node_srv", self._on_trigger)
        # In a group of its own, so that the loader's reply is served while it waits.
        group = ReentrantCallbackGroup()
        self.create_service(Align, "ndt_align_srv", self._on_align, callback_group=group)

    def _guide(self, matcher: Matcher) -> GuidedMatcher:
        get, numbers = self.settings.get, self.settings.numbers
        diagonal = [VARIANCES[at // 6] * (at % 7 == 0) for at in range(36)]
        return GuidedMatcher(
            matcher,
            (self._map_frame, get("frame.base_frame", "base_link")),
            required_distance=get("sensor_points.required_distance", 10.0),
            scan_timeout=get("sensor_points.timeout_sec", 1.0),
            prior_limits=(
                get("validation.initial_pose_timeout_sec", 1.0),
                get("validation.initial_pose_distance_tolerance_m", 10.0),
            ),
            least_variances=numbers("covariance.output_pose_covariance", diagonal)[::7],
            viewpoint=numbers("sensor_points.viewpoint", [0.0, 0.0, 2.0]),
            time_limit=1e-3 * self._max_ms,
            scores=True,
        )

    def push(self, topic: str, kind: str, cdr: bytes, now_s: float) -> Problem | None:
        problem = self._matcher.push(topic, kind, cdr)
        if problem and kind.endswith("/PointCloud2"):
            values: dict[str, object] = {"status": "lost", "reason_code": problem.code}
            self.diagnostics.publish_status(ERROR, problem.text, values)
        return problem

    def poll(self, now_s: float) -> Answer | None:
        return self._matcher.poll(now_s)

    def publish(self, answer: Answer) -> None:
        found, head = answer.found, messages.header(answer.stamp_ns, self._map_frame)
        is_trusted = isinstance(found, Found) and found.alignment.status == "localized"
        if isinstance(found, Found) and is_trusted:
            pose = messages.pose(head, found.pose, found.covariance)
            self._pose.publish(pose)
            self._plain_pose.publish(PoseStamped(header=head, pose=pose.pose.pose))
        level, message, values = describe(answer, self._map, lost_level=WARN)
        is_inactive = isinstance(found, Problem) and found.code == "inactive"
        self._skipped = 0 if is_trusted or is_inactive else self._skipped + 1
        values |= {"is_activated": not is_inactive, "skipping_publish_num": self._skipped}
        cautions = [problem.text for problem in answer.problems]
        if isinstance(found, Found):
            figures = self._show(head, found)
            values |= figures
            if (shift_m := figures["initial_to_result_distance"]) > self._max_shift_m:
                cautions.append(f"the pose is {shift_m:.1f} m from the filter's")
            if figures["exe_time_ms"] > self._max_ms:
                cautions.append(f"matching took {figures['exe_time_ms']:.0f} ms")
        if level == OK and cautions:
            level, message = WARN, ". ".join(cautions)
        self.diagnostics.publish_status(level, message, values)

    def _show(self, head: Header, found: Found) -> dict[str, float]:
        """Publishes what is for display, of rejected poses too."""
        match, guess = found.alignment, found.guess or (found.pose, found.covariance)
        scores = match.scores or {}
        numbers = [
            1e3 * match.elapsed,
            scores.get("transform_probability", 0.0),
            scores.get("nvtl", 0.0),
            min(math.dist(found.pose[:3], guess[0][:3]), 1e9),
        ]
        figures = dict(zip(FIGURES, numbers, strict=True))
        self._tf.publish(messages.transform(head, self._ndt_frame, found.pose))
        self._guess.publish(messages.pose(head, *guess))
        self._iterations.publish(Int32Stamped(stamp=head.stamp, data=match.iterations))
        for name, figure in figures.items():
            self._figures[name].publish(Float32Stamped(stamp=head.stamp, data=figure))
        if self._aligned.get_subscription_count():
            self._aligned.publish(messages.cloud(head, self._matcher.aligned(found.pose)))
        return figures | {"iteration_num": match.iterations}

    def tick(self) -> None:
        super().tick()
        if position_m := self._matcher.position():
            self._tiles.follow(position_m)

    def _on_trigger(self, request: SetBool.Request, reply: SetBool.Response) -> SetBool.Response:
        self._matcher.set_active(request.data)
        reply.success = True
        return reply

    async def _on_align(self, request: Align.Request, reply: Align.Response) -> Align.Response:
        given = request.pose_with_covariance
        answer: Answer = await self.in_background(lambda: self._search(given))
        found = answer.found
        # Start-up goes on after `reliable=false`, and the filter would then vouch for the pose.
        if isinstance(found, Found) and found.alignment.status == "localized":
            head = messages.header(answer.stamp_ns, self._map_frame)
            reply.pose_with_covariance = messages.pose(head, found.pose, given.pose.covariance)
            reply.success = reply.reliable = True
        else:
            text = f"the initial pose: {describe(answer, self._map, lost_level=ERROR)[1]}"
            self.diagnostics.report(Problem("no_initial_pose", text, True), shown_s=10.0)
        return reply

    def _search(self, given: PoseWithCovarianceStamped) -> Answer:
        self._tiles.load([given.pose.pose.position.x, given.pose.pose.position.y])
        return self._matcher.search(serialize_message(given))


def main() -> None:
    spin(ScanMatcher)
