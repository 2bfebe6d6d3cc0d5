"""A walled yard with boxes in it, and a robot that drives round it with all its sensors.

The messages are serialized, so that a peer sends the same bytes as a bag holds.
"""

import array
from functools import cache

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Imu, LaserScan, PointCloud2, PointField
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

EPOCH_NS = 1_700_000_000_123_456_789
PERIOD_S = 0.1
LAP_SWEEPS = 200


def pose(x=0.0, y=0.0, z=0.0, yaw=0.0, roll=0.0):
    (c, s), (cr, sr) = [(np.cos(angle), np.sin(angle)) for angle in (yaw, roll)]
    return np.array(
        [[c, -s * cr, s * sr, x], [s, c * cr, -c * sr, y], [0, sr, cr, z], [0, 0, 0, 1]]
    )


MOUNTS = {
    "lidar": pose(0.3, 0.0, 0.9, yaw=0.2),
    "rear": pose(-0.4, 0.1, 0.8, yaw=2.0),
    "laser": pose(0.2, 0.0, 0.3, yaw=-0.4),
    "imu": pose(-0.1, 0.2, 0.2, yaw=1.5, roll=2.5),
}


def scenery():
    """Each box's low and high corner. None stands on the robot's way."""
    random = np.random.default_rng(5)
    walls = [[-22, -17, 24, -16], [-22, 15, 24, 16], [-22, -17, -21, 16], [23, -17, 24, 16]]
    boxes = [[[a, b, 0], [c, d, 4]] for a, b, c, d in walls]
    while len(boxes) < 26:
        (x, y), (a, b) = random.uniform(-1, 1, 2) * [19, 13], random.uniform(0.4, 1.4, 2)
        if abs(np.hypot(x / 10, y / 6) - 1) > 0.5:
            boxes.append([[x - a, y - b, 0], [x + a, y + b, random.uniform(1, 3.5)]])
    return np.array([*boxes, [[-22, -17, -1], [24, 16, 0]]], float)


BOXES = scenery()


def way(time_s):
    """x, y and yaw, at a time or at many."""
    angle = 2 * np.pi * np.asarray(time_s) / (LAP_SWEEPS * PERIOD_S)
    return 10 * np.cos(angle), 6 * np.sin(angle), np.arctan2(6 * np.cos(angle), -10 * np.sin(angle))


def truth(time_s):
    x, y, yaw = way(time_s)
    return pose(x, y, yaw=yaw)


def odom_from_base(time_s):
    """In a frame of its own, and 1% too long."""
    moved = np.linalg.inv(truth(3.0)) @ truth(time_s)
    moved[:3, 3] *= 1.01
    return moved


def cast(origins, directions):
    """The range of each ray, or infinity."""
    ranges = np.full(len(directions), np.inf)
    inverse = 1 / np.where(directions == 0, 1e-12, directions).T
    for low, high in BOXES:
        a, b = (low - origins).T * inverse, (high - origins).T * inverse
        enters, leaves = np.minimum(a, b).max(0), np.maximum(a, b).min(0)
        ranges = np.where((enters > 0) & (enters <= leaves), np.minimum(ranges, enters), ranges)
    return ranges


def rays(columns, elevations_deg):
    azimuth, elevation = np.meshgrid(
        np.linspace(-np.pi, np.pi, columns, endpoint=False),
        np.radians(elevations_deg),
        indexing="ij",
    )
    level = np.cos(elevation)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], -1)


@cache
def sweep(index, frame, columns, rings):
    """Rows of x y z and the time since the stamp, measured as the robot moves."""
    own = rays(columns, np.linspace(-25, 15, rings) if rings > 1 else [0.0])
    times_s = np.arange(columns) * PERIOD_S / columns
    sensors = np.array([truth(index * PERIOD_S + time_s) @ MOUNTS[frame] for time_s in times_s])
    directions = np.einsum("cij,crj->cri", sensors[:, :3, :3], own).reshape(-1, 3)
    ranges = cast(np.repeat(sensors[:, :3, 3], rings, 0), directions)
    ranges += np.random.default_rng(index).normal(0, 0.01, len(ranges))
    points = own.reshape(-1, 3) * np.where(np.isfinite(ranges), ranges, np.nan)[:, None]
    return np.column_stack([points, np.repeat(times_s, rings)]).astype(np.float32)


@cache
def survey():
    """The map's points, one in each 15 cm."""
    directions, found = rays(360, np.linspace(-60, 30, 48)).reshape(-1, 3), []
    for time_s in np.arange(0, 20, 1.25):
        origin = truth(time_s)[:3, 3] + [0, 0, 1.5]
        ranges = cast(origin[None], directions)
        found.append(origin + directions[np.isfinite(ranges)] * ranges[np.isfinite(ranges), None])
    points = np.concatenate(found)
    return points[np.unique(np.floor(points / 0.15), axis=0, return_index=True)[1]]


def stamp_ns(time_s, epoch_ns=EPOCH_NS):
    return epoch_ns + round(1e9 * time_s)


def header(stamp, frame):
    head = Header(frame_id=frame)
    head.stamp.sec, head.stamp.nanosec = divmod(stamp, 10**9)
    return head


def fill(at, turn, matrix):
    at.x, at.y, at.z = map(float, matrix[:3, 3])
    # The quaternion is the greatest eigenvector of this (Bar-Itzhack 2000).
    rotation = matrix[:3, :3]
    skew = (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]]
    upper = np.column_stack([rotation + rotation.T - np.trace(rotation) * np.eye(3), skew])
    greatest = np.linalg.eigh(np.vstack([upper, [*skew, np.trace(rotation)]]))[1][:, -1]
    turn.x, turn.y, turn.z, turn.w = map(float, greatest)


def matrix_of(numbers):
    """Of x y z qx qy qz qw."""
    x, y, z, w = numbers[3:]
    cross, matrix = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]), np.eye(4)
    matrix[:3, :3] += 2 * cross @ (w * np.eye(3) + cross)
    matrix[:3, 3] = numbers[:3]
    return matrix


def transforms(stamp, parent, children):
    links = [TransformStamped(header=header(stamp, parent), child_frame_id=it) for it in children]
    for link, matrix in zip(links, children.values()):
        fill(link.transform.translation, link.transform.rotation, matrix)
    return serialize_message(TFMessage(transforms=links))


def cloud_message(stamp, frame, rows):
    names = ["x", "y", "z", "time"][: rows.shape[1]]
    return PointCloud2(
        header=header(stamp, frame),
        height=1,
        width=len(rows),
        fields=[
            PointField(name=it, offset=4 * at, datatype=7, count=1) for at, it in enumerate(names)
        ],
        point_step=4 * len(names),
        row_step=4 * rows.size,
        data=array.array("B", rows.astype("<f4").tobytes()),
    )


def cloud(stamp, frame, rows):
    return serialize_message(cloud_message(stamp, frame, rows))


def laser(stamp, index, beams=720):
    ranges = np.linalg.norm(sweep(index, "laser", beams, 1)[:, :3], axis=1)
    scan = LaserScan(header=header(stamp, "laser"), angle_min=-np.pi, range_max=40.0)
    scan.angle_increment, scan.time_increment = 2 * np.pi / beams, PERIOD_S / beams
    scan.ranges = array.array("f", ranges)
    return serialize_message(scan)


def grid(cell_m=0.05):
    """As a SLAM would draw it: the boxes' outlines, with their insides unknown."""
    origin, width, height = pose(-25, -20), 1040, 800
    x, y = np.meshgrid(
        (np.arange(width) + 0.5) * cell_m - 25, (np.arange(height) + 0.5) * cell_m - 20
    )
    cells = np.zeros((height, width), np.int8)
    for margin_m, value in [(0.51 * cell_m, 100), (-0.51 * cell_m, -1)]:
        for low, high in BOXES[:-1] + np.array([[-margin_m], [margin_m]]):
            cells[(low[0] < x) & (x < high[0]) & (low[1] < y) & (y < high[1])] = value
    message = OccupancyGrid(header=header(0, "map"), data=array.array("b", cells.tobytes()))
    message.info.resolution, message.info.width, message.info.height = cell_m, width, height
    fill(message.info.origin.position, message.info.origin.orientation, origin)
    return serialize_message(message)


def imu(stamp, time_s):
    step_s = 0.005
    before, now, after = (truth(time_s + it) @ MOUNTS["imu"] for it in (-step_s, 0, step_s))
    turn = before[:3, :3].T @ after[:3, :3]
    force = (before - 2 * now + after)[:3, 3] / step_s**2 + [0, 0, 9.80665]
    message = Imu(header=header(stamp, "imu"))
    rate, pull = message.angular_velocity, message.linear_acceleration
    rate.x, rate.y, rate.z = map(float, (turn - turn.T)[[2, 0, 1], [1, 2, 0]] / (4 * step_s))
    pull.x, pull.y, pull.z = map(float, now[:3, :3].T @ force)
    return serialize_message(message)


def odometry(stamp, time_s):
    message = Odometry(header=header(stamp, "odom"), child_frame_id="base_link")
    fill(message.pose.pose.position, message.pose.pose.orientation, odom_from_base(time_s))
    return serialize_message(message)


def given_pose(matrix, stamp=0, frame="map", variances=(0.25, 0.25, 0, 0, 0, 0.0685)):
    """By default as RViz sends it."""
    message = PoseWithCovarianceStamped(header=header(stamp, frame))
    fill(message.pose.pose.position, message.pose.pose.orientation, matrix)
    message.pose.covariance = np.diag(np.array(variances, float)).ravel()
    return message


TYPES = {
    "/tf": TFMessage,
    "/tf_static": TFMessage,
    "/imu": Imu,
    "/odom": Odometry,
    "/points": PointCloud2,
    "/rear": PointCloud2,
    "/scan": LaserScan,
}


def messages(index, topics, epoch_ns=EPOCH_NS, rays=(360, 16)):
    """The time, the topic and the bytes of what is sent during a sweep, and then of that sweep."""
    start_s, lap_index = index * PERIOD_S, index % LAP_SWEEPS
    makers = {
        "/imu": (100, imu),
        "/odom": (50, odometry),
        "/tf": (50, lambda stamp, s: transforms(stamp, "odom", {"base_link": odom_from_base(s)})),
    }
    found = []
    for topic in makers.keys() & topics:
        rate_hz, make = makers[topic]
        for time_s in start_s + 0.003 + np.arange(1, rate_hz * PERIOD_S + 0.5) / rate_hz:
            found.append((time_s, topic, make(stamp_ns(time_s, epoch_ns), time_s)))
    stamp = stamp_ns(start_s, epoch_ns)
    sweeps = {
        "/points": lambda: cloud(stamp, "lidar", sweep(lap_index, "lidar", *rays)),
        "/rear": lambda: cloud(stamp, "rear", sweep(lap_index, "rear", *rays)),
        "/scan": lambda: laser(stamp, lap_index),
    }
    found += [(start_s + 0.105, topic, sweeps[topic]()) for topic in sweeps.keys() & topics]
    return sorted(found)
