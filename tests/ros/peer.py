"""The other side of the tests and the benchmark: a real rclpy node, and ours in another process."""

import itertools
import os
import re
import signal
import socket
import subprocess
import threading
import time
import xml.etree.ElementTree as ElementTree
from collections import defaultdict
from pathlib import Path

import numpy as np
import rclpy
import yaml
import yard
from ament_index_python import get_package_prefix, get_package_share_directory
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock

PACKAGE = "ndt_match_ros"
SHARE = Path(get_package_share_directory(PACKAGE))
PROGRAMS = Path(get_package_prefix(PACKAGE), "lib", PACKAGE)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OK, WARN, ERROR = b"\0", b"\1", b"\2"
# Only a failure waits this long.
PATIENCE_S = 60
# Each of pytest's workers has its own.
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
WORKERS = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
DOMAINS = itertools.cycle(range(1 + WORKER, 100, WORKERS))

os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(SHARE / "config/fastdds.xml")


def stamp_of(header):
    return header.stamp.sec * 10**9 + header.stamp.nanosec


def matrix(pose):
    """Of a Pose or a Transform."""
    at, turn = (getattr(pose, name) for name in pose.get_fields_and_field_types())
    return yard.matrix_of([at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w])


def error(found, wanted):
    """In metres and degrees."""
    between = np.linalg.inv(wanted) @ found
    angle = np.arccos(np.clip((np.trace(between) - 2) / 2, -1, 1))
    return np.linalg.norm(between[:3, 3]), np.degrees(angle)


def is_near(found, wanted, metres=0.1, degrees=1.0):
    return np.less(error(found, wanted), (metres, degrees)).all()


def launch_command(name, arguments):
    """What a launch file does for our node. ROS's own launcher has no wheel."""
    root = ElementTree.parse(SHARE / "launch" / name).getroot()
    defaults = {it.get("name"): it.get("default") for it in root.iter("arg")}
    assert arguments.keys() <= defaults.keys()
    substitutions = {
        "var": lambda key: expand(str((defaults | arguments)[key])),
        "find-pkg-share": get_package_share_directory,
        "env": os.environ.get,
    }

    def expand(text):
        while found := re.search(r"\$\(([\w-]+) ([^()]*)\)", text):
            text = text.replace(found[0], substitutions[found[1]](*found[2].split()))
        return text

    node = next(it for it in root.iter("node") if it.get("pkg") == PACKAGE)
    program = PROGRAMS / node.get("exec")
    command = [program, "--ros-args", "-r", f"__node:={expand(node.get('name'))}"]
    for item in node:
        keys = {key: expand(value) for key, value in item.items()}
        if item.tag == "remap":
            command += ["-r", f"{keys['from']}:={keys['to']}"]
        elif item.tag == "env":
            assert Path(keys["value"]).exists()
        elif "from" in keys:
            command += ["--params-file", keys["from"]]
        else:
            command += ["-p", f"{keys['name']}:={keys['value']}"]
    return command


class Peer:
    def __init__(self, folder):
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        self.folder, self.domain, self.process = folder, next(DOMAINS), None
        self.context = rclpy.Context()
        self.context.init(domain_id=self.domain)
        self.node = rclpy.create_node("peer", context=self.context)
        self.publishers, self.heard, self.statuses, self.inputs = {}, defaultdict(list), [], []
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self.on_diagnostics, 1000)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.is_open = True
        self.thread = threading.Thread(target=self.spin)
        self.thread.start()

    def spin(self):
        while self.is_open:
            self.executor.spin_once(0.1)

    def on_diagnostics(self, message):
        for it in message.status:
            entry = {"name": it.name, "level": it.level, "message": it.message}
            pairs = [(pair.key, pair.value) for pair in it.values]
            entry |= {"hardware_id": it.hardware_id, "pairs": pairs} | dict(pairs)
            entry["now"] = stamp_of(message.header)
            (self.inputs if it.name.endswith(": inputs") else self.statuses).append(entry)

    def advertise(self, kind, topic, qos=100):
        self.publishers[topic] = self.node.create_publisher(kind, topic, qos)

    def listen(self, kind, topic, qos=1000):
        self.node.create_subscription(kind, topic, self.heard[topic].append, qos)

    def send(self, topic, message):
        self.publishers[topic].publish(message)

    def launch(self, name, arguments, parameters=None, extra=(), environment=None):
        """Returns once the node has run for a second, and both sides have found each other."""
        command = [*launch_command(name, arguments), *extra]
        for key, value in (parameters or {}).items():
            command += ["-p", f"{key}:={yaml.safe_dump([value], default_flow_style=True)[1:-2]}"]
        variables = os.environ | {"ROS_DOMAIN_ID": str(self.domain)} | (environment or {})
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(command, env=variables, stdout=log, stderr=log)
        self.wait(lambda: self.inputs)
        # That the node is heard does not mean that what was latched for it has come.
        self.wait(lambda: all(it.wait_for_all_acked(Duration()) for it in self.publishers.values()))

    def log(self):
        return (self.folder / "log").read_text()

    def process_stat(self):
        """The fields of the node's /proc/PID/stat that follow its name."""
        return Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not (found := condition()):
            assert self.process.poll() is None, self.log()
            assert time.monotonic() < deadline, (self.statuses[-1:], self.inputs[-1:], self.log())
            time.sleep(0.002)
        return found

    def wait_for_map(self, count=1):
        self.wait(lambda: self.log().count("the map is built") >= count)

    def problem(self, code, text=""):
        """Waits until the node has named one, and gives its message."""
        return self.wait(lambda: [it for it in self.named(code) if text in it])[0]

    def named(self, code):
        return [text for it in self.inputs for key, text in it["pairs"] if key == code]

    def begin_call(self, kind, name, request):
        client = self.node.create_client(kind, name)
        self.wait(client.service_is_ready)
        return client.call_async(request)

    def call(self, kind, name, request=None):
        future = self.begin_call(kind, name, request or kind.Request())
        self.wait(future.done)
        return future.result()

    def set_clock(self, stamp):
        self.send("/clock", Clock(clock=yard.header(stamp, "").stamp))

    def status_after(self, send, stamp):
        """The status of the scan that `send` sends."""
        first, key, own = len(self.statuses), "topic_time_stamp", str(stamp)
        send()
        return self.wait(lambda: [it for it in self.statuses[first:] if it.get(key) == own])[0]

    def close(self):
        """The node must have lived until now, and must end cleanly."""
        code, was_alive = 0, not self.process or self.process.poll() is None
        if self.process:
            self.process.send_signal(signal.SIGINT)
            try:
                code = self.process.wait(PATIENCE_S)
            finally:
                self.process.kill()
        self.is_open = False
        self.thread.join()
        self.node.destroy_node()
        self.context.shutdown()
        assert was_alive and code == 0, self.log()


class Robot(Peer):
    """Drives round the yard on simulated time, and waits for each scan's answer."""

    def equip(self, *topics, mounts=yard.MOUNTS):
        self.topics = set(topics)
        for topic in topics:
            self.advertise(yard.TYPES[topic], topic)
        self.advertise(Clock, "/clock")
        self.advertise(yard.TYPES["/tf_static"], "/tf_static", LATCHED)
        self.mount(mounts)

    def wind_back(self, index):
        stamp = yard.stamp_ns(0.1 * index)
        self.set_clock(stamp)
        self.wait(lambda: self.inputs[-1]["now"] == stamp)

    def mount(self, mounts):
        self.send("/tf_static", yard.transforms(0, "base_link", mounts))

    def play(self, index, without=()):
        self.set_clock(yard.stamp_ns(0.1 * index + 0.105))
        for _, topic, data in yard.messages(index, self.topics.difference(without)):
            self.send(topic, data)

    def step(self, index, without=()):
        return self.status_after(lambda: self.play(index, without), yard.stamp_ns(0.1 * index))

    def drive(self, indices, without=()):
        """Its other sensors are a sweep ahead of the LiDARs."""
        self.play(indices[0] - 1, without=["/points", "/rear", "/scan", *without])
        return [self.step(index, without) for index in indices]

    def until_localized(self, index, without=()):
        """Gives the next sweep's index. A search takes as many as the machine needs."""
        deadline = time.monotonic() + PATIENCE_S
        while self.step(index, without)["status"] != "localized":
            assert time.monotonic() < deadline, self.statuses[-1]
            index += 1
        return index + 1

    def poses(self, topic):
        """By their time since the epoch, in whole sweeps."""
        heard = self.heard[topic]
        return {(stamp_of(it.header) - yard.EPOCH_NS) / 1e8: matrix(it.pose.pose) for it in heard}

    def links(self, child):
        links = [link for message in self.heard["/tf"] for link in message.transforms]
        return [it for it in links if (it.header.frame_id, it.child_frame_id) == ("map", child)]
