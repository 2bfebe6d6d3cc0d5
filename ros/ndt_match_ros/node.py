"""What both nodes are made of. Each has three threads, so that none of them waits for another:

- the main one takes the sensors' messages, matches, and publishes;
- the executor's serves parameters, `/clock`, timers and services;
- a worker loads maps and searches.
"""

import ctypes
import platform
import queue
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription
from rclpy.task import Future
from tf2_msgs.msg import TFMessage

from ndt_match._native import Answer, Problem

from .diagnostics import ERROR, Diagnostics
from .intake import Intake, Unserved
from .parameters import Parameters
from .silence import mismatch, silence

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Best effort hears any publisher. The queues hold what comes during a slow scan.
SCANS = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
SAMPLES = QoSProfile(depth=500, reliability=ReliabilityPolicy.BEST_EFFORT)
STATIC_TF = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OVERRIDABLE = [QoSPolicyKind.RELIABILITY, QoSPolicyKind.DURABILITY, QoSPolicyKind.DEPTH]
# What the library raises.
LIBRARY_ERRORS = (MemoryError, OSError, RuntimeError, ValueError)
# From malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


class MatchingNode(Node):
    def __init__(self, name: str, status_name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.settings = Parameters(self)
        self.diagnostics = Diagnostics(self, status_name)
        self.is_running = True
        self._failure: BaseException | None = None
        self._timeout_s = self.settings.get("topic_timeout", 2.0)
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._taken: list[Subscription] = []
        self._watched: list[Subscription] = []
        # On the steady clock: when each topic that is needed was last heard, and the last answer.
        self.heard_s: dict[str, float] = {}
        self._began_s = self._answered_s = time.monotonic()
        self.listen(TFMessage, "/tf_static", STATIC_TF, is_needed=False)
        self.listen(TFMessage, "/tf", SAMPLES, is_needed=False)
        self.create_timer(1.0, self.tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def push(self, topic: str, kind: str, cdr: bytes, now_s: float) -> Problem | None:
        raise NotImplementedError

    def poll(self, now_s: float) -> Answer | None:
        raise NotImplementedError

    def publish(self, answer: Answer) -> None:
        raise NotImplementedError

    def matcher_options(self, threads_name: str) -> dict[str, Any]:
        device = self.settings.get("device", -1)
        return {
            "backend": self.settings.get("backend", "auto"),
            "device": device if device >= 0 else None,
            "gpu_memory": self.settings.get("gpu_memory_mib", 0) << 20 or None,
            "threads": self.settings.get(threads_name, 0) or None,
        }

    def listen(
        self,
        message_type: type,
        topic: str,
        qos: QoSProfile,
        callback: Callable[[bytes], None] | None = None,
        is_needed: bool = True,
    ) -> str:
        """Gives the topic's full name. With no `callback`, its messages go to `push`."""
        subscription = self.create_subscription(
            message_type,
            topic,
            callback or (lambda _cdr: None),
            # Overrides are written into the profile.
            QoSProfile(depth=qos.depth, reliability=qos.reliability, durability=qos.durability),
            callback_group=None if callback else Unserved(),
            qos_overriding_options=QoSOverridingOptions(OVERRIDABLE),
            raw=True,
        )
        self._watched.append(subscription)
        if not callback:
            self._taken.append(subscription)
        name: str = subscription.topic_name
        if is_needed:
            self.heard_s[name] = time.monotonic()
        return name

    def in_background(self, work: Callable[[], object]) -> Future:
        future = Future()

        def job() -> None:
            future.set_result(work())
            self.executor.wake()

        self._jobs.put(job)
        return future

    def tick(self) -> None:
        """Once a second, whatever `/clock` does."""
        since_s = time.monotonic() - self._timeout_s
        for subscription in self._watched:
            problem = mismatch(self, subscription)
            if not problem and self.heard_s.get(subscription.topic_name, since_s) < since_s:
                problem = silence(self, subscription)
            if problem:
                self.diagnostics.report(problem, shown_s=1.5)
        if self._began_s < since_s and self.get_clock().now().nanoseconds == 0:
            text = "/clock: it is silent; play the bag with --clock, or turn `use_sim_time` off"
            self.diagnostics.report(Problem("silent_topic", text, True), shown_s=1.5)
        if self._answered_s < since_s:
            causes = "".join(f". {it.text}" for it in self.diagnostics.problems()[:1])
            values: dict[str, object] = {"status": "lost", "reason_code": "no_scan"}
            self.diagnostics.publish_status(ERROR, f"no usable scan comes{causes}", values)
        self.diagnostics.publish_inputs()

    def run(self) -> None:
        unused = self.diagnostics.unused_parameters = self.settings.finish()
        if unused:
            self.get_logger().info(f"these parameters are not needed: {', '.join(unused)}")
        executor = SingleThreadedExecutor()
        executor.add_node(self)
        self.heard_s = dict.fromkeys(self.heard_s, time.monotonic())
        serving = self._start(executor.spin_once)
        self._start(lambda: self._jobs.get()())
        try:
            self._match()
        finally:
            self.is_running = False
            executor.wake()
            serving.join()
        if self._failure:
            raise self._failure

    def _start(self, step: Callable[[], None]) -> threading.Thread:
        """Repeats a step on a thread, without which the node must not live on."""

        def repeat() -> None:
            try:
                while self.is_running:
                    step()
            except BaseException as error:
                self._failure, self.is_running = error, False

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        return thread

    def _match(self) -> None:
        intake, clock = Intake(self, self._taken), self.get_clock()
        while self.is_running:
            intake.wait()
            now_s, steady_s = 1e-9 * clock.now().nanoseconds, time.monotonic()
            for topic, kind, cdr in intake.take():
                if topic in self.heard_s:
                    self.heard_s[topic] = steady_s
                if problem := self.push(topic, kind, cdr, now_s):
                    self.diagnostics.report(problem)
            if answer := self.poll(now_s):
                self._answered_s = time.monotonic()
                self.publish(answer)
                for problem in answer.problems:
                    self.diagnostics.report(problem)


def keep_freed_memory() -> None:
    """Else glibc may give back each scan's buffers, and fault them in again for the next.

    The values are the highest that it would reach by itself.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(M_TRIM_THRESHOLD, 64 << 20)


def spin(make: Callable[[], MatchingNode]) -> None:
    keep_freed_memory()
    # rclpy's own handlers would take the context away in the middle of another thread's call.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = make()
    except (TypeError, *LIBRARY_ERRORS) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    warnings.showwarning = lambda message, *_: node.get_logger().warning(str(message))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: setattr(node, "is_running", False))
    node.run()
    rclpy.shutdown()
