"""The tiles around the vehicle, from Autoware's differential map loader."""

import math
import threading

from autoware_map_msgs.srv import GetDifferentialPointCloudMap
from numpy.typing import ArrayLike
from rclpy.serialization import serialize_message

from ndt_match._native import Matcher, Problem, map_points

from .node import LIBRARY_ERRORS, MatchingNode

DISCOVERY_S = 3.0
REPLY_S = 30.0


class Tiles:
    def __init__(self, node: MatchingNode, matcher: Matcher) -> None:
        self._node, self._matcher = node, matcher
        self._step_m = node.settings.get("dynamic_map_loading.update_distance", 20.0)
        self._radius_m = node.settings.get("dynamic_map_loading.map_radius", 150.0)
        self._range_m = node.settings.get("dynamic_map_loading.lidar_radius", 100.0)
        self._client = node.create_client(GetDifferentialPointCloudMap, "pcd_loader_service")
        # The empty tiles too, which the matcher does not hold.
        self._ids: set[str] = set()
        self._centre_m: list[float] | None = None
        self._is_loading = False

    def follow(self, position_m: list[float]) -> None:
        """Starts a load in the background, if one is due."""
        moved_m = math.dist(position_m, self._centre_m) if self._centre_m else None
        if moved_m is not None and moved_m > self._radius_m - self._range_m:
            text = (
                f"the tiles: the vehicle is {moved_m:.0f} m from their centre, so its LiDAR sees "
                "beyond them; check the map loader, or raise `dynamic_map_loading.map_radius`"
            )
            self._node.diagnostics.report(Problem("beyond_tiles", text, True))
        if not self._is_loading and (moved_m is None or moved_m > self._step_m):
            self._is_loading = True
            self._node.in_background(lambda: self.load(position_m))

    def load(self, position_m: list[float]) -> None:
        """Only for the worker's thread: it waits for the executor's to bring the reply."""
        try:
            self._swap(self._ask(position_m))
            self._centre_m = position_m
        except LIBRARY_ERRORS as error:
            self._node.diagnostics.report(Problem("bad_map", f"the tiles: {error}", True), 5.0)
        finally:
            self._is_loading = False

    def _ask(self, position_m: list[float]) -> GetDifferentialPointCloudMap.Response:
        name = self._node.resolve_service_name(self._client.srv_name)
        if not self._client.wait_for_service(DISCOVERY_S):
            raise OSError(
                f"nothing serves {name}; start the map loader, with its differential load enabled"
            )
        request = GetDifferentialPointCloudMap.Request(cached_ids=sorted(self._ids))
        if not all(abs(value_m) < 1e9 for value_m in position_m):
            raise ValueError(f"{position_m} is no position in a map; check the pose")
        request.area.center_x, request.area.center_y = position_m
        request.area.radius = self._radius_m
        future, replied = self._client.call_async(request), threading.Event()
        future.add_done_callback(lambda _: replied.set())
        if not replied.wait(REPLY_S):
            self._client.remove_pending_request(future)
            raise OSError(f"{name} gave no reply in {REPLY_S:.0f} s; check the map loader")
        return future.result()

    def _swap(self, reply: GetDifferentialPointCloudMap.Response) -> None:
        added: dict[str, ArrayLike] = {}
        for cell in reply.new_pointcloud_with_ids:
            points = map_points("sensor_msgs/msg/PointCloud2", serialize_message(cell.pointcloud))
            if isinstance(points, Problem):
                raise ValueError(f"{cell.cell_id!r}: {points.text}")
            if len(points):
                added[cell.cell_id] = points
        removed = set(reply.ids_to_remove)
        if added or removed:
            self._matcher.update_tiles(added, sorted(removed.intersection(self._matcher.tile_ids)))
        self._ids = self._ids - removed | {cell.cell_id for cell in reply.new_pointcloud_with_ids}
