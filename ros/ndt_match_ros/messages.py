"""The library's numbers as messages. A pose is x y z qx qy qz qw."""

import array

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from numpy.typing import NDArray
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

FIELDS = [
    PointField(name=name, offset=4 * column, datatype=PointField.FLOAT32, count=1)
    for column, name in enumerate(["x", "y", "z", "time"])
]


def type_name(message_type: type) -> str:
    return f"{message_type.__module__.split('.')[0]}/msg/{message_type.__name__}"


def header(stamp_ns: int, frame: str) -> Header:
    seconds, nanoseconds = divmod(stamp_ns, 1_000_000_000)
    # A stamp that is malformed may not fit.
    seconds = max(min(seconds, 2**31 - 1), -(2**31))
    return Header(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id=frame)


def pose(head: Header, numbers: list[float], covariance: list[float]) -> PoseWithCovarianceStamped:
    message = PoseWithCovarianceStamped(header=head)
    at, turn = message.pose.pose.position, message.pose.pose.orientation
    at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w = numbers
    message.pose.covariance = np.array(covariance)
    return message


def transform(head: Header, child_frame: str, numbers: list[float]) -> TFMessage:
    link = TransformStamped(header=head, child_frame_id=child_frame)
    at, turn = link.transform.translation, link.transform.rotation
    at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w = numbers
    return TFMessage(transforms=[link])


def cloud(head: Header, points: NDArray[np.float32]) -> PointCloud2:
    """Of rows of x y z, and perhaps a time."""
    rows, columns = points.shape
    return PointCloud2(
        header=head,
        height=1,
        width=rows,
        fields=FIELDS[:columns],
        point_step=4 * columns,
        row_step=4 * columns * rows,
        data=array.array("B", points.astype("<f4", copy=False).tobytes()),
    )
