"""Publishes a folder of scans on `points`, in `base_link`, as if they were being taken now."""

import argparse
import sys
import time

import numpy as np
import rclpy
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args
from sensor_msgs.msg import PointCloud2

from ndt_match import Recording

from . import messages


def play(recording: Recording) -> None:
    node = rclpy.create_node("play_scans")
    publisher = node.create_publisher(PointCloud2, "points", 10)
    node.get_logger().info(f"waiting for a subscriber of {publisher.topic_name}")
    while not publisher.get_subscription_count():
        time.sleep(0.1)
    shift_s = None
    for scan in recording:
        shift_s = time.time() - scan.time if shift_s is None else shift_s
        rows = scan.points
        if scan.point_times is not None and len(rows):
            rows = np.column_stack([rows, scan.point_times - scan.point_times.min()])
        time.sleep(max(scan.time + shift_s - time.time(), 0.0))
        head = messages.header(round(1e9 * (scan.time + shift_s)), "base_link")
        publisher.publish(messages.cloud(head, rows.astype(np.float32)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = parser.parse_args(remove_ros_args(sys.argv)[1:]).folder
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        play(Recording(folder))
    except (OSError, ValueError) as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
