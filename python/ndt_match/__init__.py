"""LiDAR localization with the Normal Distributions Transform, on a GPU or the CPU.

    found = ndt_match.Matcher("map.pcd").align(ndt_match.read_cloud("scan.pcd"))
    if found.status == "localized":
        print(found.pose)

Lengths are in metres, angles in radians and times in seconds.
"""

from ._native import (
    Alignment,
    Device,
    Estimate,
    MadeMap,
    Mapper,
    Matcher,
    Recording,
    Scan,
    Sweep,
    Tracked,
    Tracker,
    __version__,
    adapters,
    devices,
    read_cloud,
    read_pose,
    read_viewpoint,
    topics,
    write_cloud,
)

__all__ = [
    "Alignment",
    "Device",
    "Estimate",
    "MadeMap",
    "Mapper",
    "Matcher",
    "Recording",
    "Scan",
    "Sweep",
    "Tracked",
    "Tracker",
    "__version__",
    "adapters",
    "devices",
    "read_cloud",
    "read_pose",
    "read_viewpoint",
    "topics",
    "write_cloud",
]
