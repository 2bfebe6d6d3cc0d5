"""The localizer's map: from a file, a folder of tiles or a latched topic."""

import math
from collections import deque
from collections.abc import Callable
from functools import partial

from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import PointCloud2

from ndt_match._native import Matcher, Problem, map_overview, map_points

from . import messages
from .node import LATCHED, LIBRARY_ERRORS, MatchingNode

OVERVIEW_POINTS = 500_000


class MapSource:
    def __init__(self, node: MatchingNode, frame: str, on_map: Callable[[Matcher], None]) -> None:
        self._node, self._frame, self._on_map = node, frame, on_map
        self._options = node.matcher_options("threads")
        self._options["resolution"] = node.settings.get("resolution", 0.0) or None
        self._overview = node.create_publisher(PointCloud2, "~/map", LATCHED)
        self._is_shown = False
        # Of maps that come faster than they are built, only the newest is.
        self._waiting: deque[bytes] = deque(maxlen=1)
        self.matcher: Matcher | None = None
        self.path = node.settings.get("map_path", "")
        cloud_topic = node.settings.get("cloud_map_topic", "")
        grid_topic = node.settings.get("map_topic", "map")
        self.is_grid = not (self.path or cloud_topic)
        if self.path:
            node.in_background(partial(self._load, lambda: Matcher(self.path, **self._options)))
        else:
            kind = PointCloud2 if cloud_topic else OccupancyGrid
            self._kind = messages.type_name(kind)
            self._topic = node.listen(kind, cloud_topic or grid_topic, LATCHED, self._on_message)

    def _on_message(self, cdr: bytes) -> None:
        self._node.heard_s[self._topic] = math.inf
        self._waiting.append(cdr)
        self._node.in_background(self._load_waiting)

    def _load_waiting(self) -> None:
        if self._waiting:
            self._load(self._of_message)

    def _of_message(self) -> Matcher | Problem:
        points = map_points(self._kind, self._waiting.pop(), self._frame)
        if isinstance(points, Problem):
            return Problem("bad_map", f"{self._topic}: {points.text}", True)
        if not self.matcher:
            return Matcher(points, **self._options)
        self.matcher.add_tile("map", points)
        return self.matcher

    def _load(self, build: Callable[[], Matcher | Problem]) -> None:
        try:
            built = build()
            if isinstance(built, Matcher):
                self._on_map(built)
        except LIBRARY_ERRORS as error:
            built = Problem("bad_map", f"the map: {error}", True)
        self._node.diagnostics.clear("bad_map")
        if isinstance(built, Problem):
            self._node.diagnostics.report(built, shown_s=math.inf)
            return
        self.matcher, self._is_shown = built, False
        where = built.device or "the CPU"
        self._node.get_logger().info(f"the map is built at {built.resolution} m, on {where}")

    def show(self) -> None:
        """Publishes the map's cells, once somebody looks."""
        if self.matcher and not self._is_shown and self._overview.get_subscription_count():
            self._is_shown = True
            self._node.in_background(partial(self._publish, self.matcher))

    def _publish(self, matcher: Matcher) -> None:
        try:
            cells = map_overview(matcher)
        except LIBRARY_ERRORS as error:
            self._node.diagnostics.report(Problem("bad_map", f"the map: {error}", False))
            return
        sample = cells[:: len(cells) // OVERVIEW_POINTS + 1]
        self._overview.publish(messages.cloud(messages.header(0, self._frame), sample))
