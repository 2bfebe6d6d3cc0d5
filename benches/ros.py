"""What the ROS 2 localizer adds to a scan, in time, processor and memory.

    maturin build --release --out dist
    WHEEL=$(ls dist/*.whl) .ci/ros python benches/ros.py [SECONDS]

A peer in this process sends sweeps of 2 MB at 10 Hz, an IMU at 100 Hz, and odometry and tf at 50 Hz
each, on the wall clock. The node matches on one CPU thread, so that the tracker's own time, which
it reports, is also its share of the processor. The rest is the node's: from the return of the
peer's `publish` to the node's `publish` of the pose, and all the processor time of its process.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped

import ndt_match

sys.path.append(str(Path(__file__).parents[1] / "tests/ros"))
import yard
from peer import Robot, is_near, matrix, stamp_of

RAYS = (1024, 128)
SENSORS = {"/tf", "/imu", "/odom"}
# The allocator and the 30 s of tf settle meanwhile.
WARM_UP_SWEEPS = 400


def usage(robot: Robot) -> tuple[float, float]:
    """Seconds of the processor, and resident MiB."""
    fields = robot.process_stat()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def restamped(cdr: bytes, topic: str, stamp_ns: int) -> bytes:
    """The stamp follows the encapsulation, and in tf the count."""
    first = 8 if topic == "/tf" else 4
    stamp = np.array(divmod(stamp_ns, 10**9), "<u4").tobytes()
    return b"".join([cdr[:first], stamp, memoryview(cdr)[first + 8 :]])


def spread(values_ms: list[float]) -> str:
    return " | ".join(f"{it:.2f}" for it in np.quantile(values_ms, [0.5, 0.99, 1.0]))


def measure(robot: Robot, sweeps: int) -> None:
    lap = [yard.messages(it, SENSORS | {"/points"}, rays=RAYS) for it in range(yard.LAP_SWEEPS)]
    yard.sweep.cache_clear()
    ndt_match.write_cloud(robot.folder / "map.pcd", yard.survey())
    robot.equip("/points", *SENSORS)
    answered: dict[int, tuple[int, Any]] = {}

    def on_pose(pose: PoseWithCovarianceStamped, info: dict[str, int]) -> None:
        answered[stamp_of(pose.header)] = (info["source_timestamp"], matrix(pose.pose.pose))

    robot.node.create_subscription(PoseWithCovarianceStamped, "/ndt_match/pose", on_pose, 100)
    parameters = {"imu_topic": "/imu", "odometry_topic": "/odom", "backend": "cpu", "threads": 1}
    robot.launch("localizer.launch.xml", {"map": robot.folder / "map.pcd"}, parameters)
    robot.wait_for_map()

    epoch_ns, sent, used = time.time_ns(), {}, []
    for index in range(WARM_UP_SWEEPS + sweeps):
        lap_s = (index - index % yard.LAP_SWEEPS) * yard.PERIOD_S
        for time_s, topic, cdr in lap[index % yard.LAP_SWEEPS]:
            stamp_s = index * yard.PERIOD_S if topic == "/points" else lap_s + time_s
            stamp_ns = yard.stamp_ns(stamp_s, epoch_ns)
            cdr = restamped(cdr, topic, stamp_ns)
            time.sleep(max(1e-9 * (epoch_ns - time.time_ns()) + lap_s + time_s, 0))
            began_ns = time.time_ns()
            robot.send(topic, cdr)
            if topic == "/points" and index >= WARM_UP_SWEEPS:
                sent[stamp_ns] = (stamp_s, began_ns, time.time_ns())
                used.append(usage(robot))
    time.sleep(0.5)

    statuses = [it for it in robot.statuses if int(it.get("topic_time_stamp", 0)) in sent]
    own_ms = {int(it["topic_time_stamp"]): float(it["execution_time"]) for it in statuses}
    both = sent.keys() & answered.keys()
    right = sum(is_near(answered[it][1], yard.truth(sent[it][0])) for it in both)
    print(
        f"{len(sent)} scans of {len(cdr)} bytes: {len(own_ms)} answered, {right} trusted and right"
    )
    print("| ms | Median | 99th percentile | Worst |\n|---|--:|--:|--:|")
    print(f"| The sender's `publish` | {spread([1e-6 * (b - a) for _, a, b in sent.values()])} |")
    print(f"| The tracker | {spread(list(own_ms.values()))} |")
    added_ms = [1e-6 * (answered[it][0] - sent[it][2]) - own_ms[it] for it in both]
    print(f"| The node | {spread(added_ms)} |")
    cores = (used[-1][0] - used[0][0]) / (len(used) * yard.PERIOD_S)
    tracker_cores = 1e-3 * np.mean(list(own_ms.values())) / yard.PERIOD_S
    print(f"Cores: {cores - tracker_cores:.3f} for the node, {tracker_cores:.3f} for the tracker")
    tenths = np.array_split(np.array(used)[:, 1], 10)
    print("Resident MiB, by tenths of the run:", *(f"{it.mean():.1f}" for it in tenths))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float, nargs="?", default=600)
    sweeps = round(parser.parse_args().seconds / yard.PERIOD_S)
    with tempfile.TemporaryDirectory() as folder:
        robot = Robot(Path(folder))
        try:
            measure(robot, sweeps)
        finally:
            robot.close()


if __name__ == "__main__":
    main()
