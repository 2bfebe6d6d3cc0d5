"""`/diagnostics`: one status for each scan, and one for all that is amiss with the inputs."""

import threading
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ndt_match._native import Answer, Found, Matcher, Problem

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
# A problem is shown for this long after it was last met. The tracker names a sensor's fault once.
SHOWN_S = 3.0
FAULT_SHOWN_S = 60.0
# The log gets the scans' status no more often.
LOG_PERIOD_S = 1.0


def level_of(problem: Problem) -> bytes:
    level: bytes = ERROR if problem.is_error else WARN
    return level


def describe(
    answer: Answer, matcher: Matcher | None, lost_level: bytes
) -> tuple[bytes, str, dict[str, object]]:
    """The level, the message and the values of a scan's status."""
    found = answer.found
    values: dict[str, object] = {
        "topic_time_stamp": answer.stamp_ns,
        "sensor_points_size": answer.rows,
        "dropped_scans": answer.dropped,
        "missed_scans": answer.missed,
    }
    if not isinstance(found, Found):
        return level_of(found), found.text, values | {"status": "lost", "reason_code": found.code}
    match = found.alignment
    values |= {
        "status": match.status,
        "reason_code": match.reason_code or "",
        "backend": match.backend,
        "fallback": match.fallback or (matcher and matcher.fallback) or "",
        "inlier_share": round(match.inlier_share, 3),
        "execution_time": round(1e3 * match.elapsed, 3),
    }
    level = {"localized": OK, "degenerate": WARN, "lost": lost_level}[match.status]
    if level == OK and (errors := [it.text for it in answer.problems if it.is_error]):
        return WARN, errors[0], values
    return level, match.reason or match.status, values


class Diagnostics:
    def __init__(self, node: Node, name: str) -> None:
        self._node, self._name = node, name
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._lock = threading.Lock()
        # By code and subject: the problem, and until when it is shown.
        self._problems: dict[tuple[str, str], tuple[Problem, float]] = {}
        self._logged: tuple[object, float] = (None, -LOG_PERIOD_S)
        self._has_fallen_back = False
        self.unused_parameters: list[str] = []

    def report(self, problem: Problem, shown_s: float = SHOWN_S) -> None:
        """From any thread. A new one is logged, and published at once."""
        key = (problem.code, problem.text.split(": ")[0][:40] if ": " in problem.text else "")
        if problem.code == "sensor_fault":
            key, shown_s = (problem.code, problem.text), FAULT_SHOWN_S
        with self._lock:
            is_new = key not in self._problems
            self._problems[key] = (problem, time.monotonic() + shown_s)
        if is_new:
            self._node.get_logger().warning(problem.text)
            self.publish_inputs()

    def clear(self, code: str) -> None:
        with self._lock:
            self._problems = {key: it for key, it in self._problems.items() if key[0] != code}

    def problems(self) -> list[Problem]:
        """Those that still stand, errors first."""
        with self._lock:
            now_s = time.monotonic()
            self._problems = {key: it for key, it in self._problems.items() if it[1] > now_s}
            return sorted((it[0] for it in self._problems.values()), key=lambda it: not it.is_error)

    def publish_inputs(self) -> None:
        problems = self.problems()
        values = [(it.code, it.text) for it in problems]
        values.append(("unused_parameters", ", ".join(self.unused_parameters)))
        level, message = (level_of(problems[0]), problems[0].text) if problems else (OK, "OK")
        self._publish("inputs", level, message, values)

    def publish_status(self, level: bytes, message: str, values: dict[str, object]) -> None:
        self._publish(self._name, level, message, [(key, str(it)) for key, it in values.items()])
        if (fallback := values.get("fallback")) and not self._has_fallen_back:
            self._has_fallen_back = True
            self._node.get_logger().warning(f"using the CPU: {fallback}")
        state = [values["status"], values["reason_code"]]
        if state != self._logged[0] and time.monotonic() > self._logged[1] + LOG_PERIOD_S:
            self._logged = (state, time.monotonic())
            # rclpy refuses two severities from one line.
            if level == OK:
                self._node.get_logger().info(message)
            else:
                self._node.get_logger().warning(message)

    def _publish(self, name: str, level: bytes, text: str, values: list[tuple[str, str]]) -> None:
        node = self._node.get_name()
        status = DiagnosticStatus(
            level=level,
            name=f"{node}: {name}",
            message=text,
            hardware_id=node,
            values=[KeyValue(key=key, value=value) for key, value in values],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
