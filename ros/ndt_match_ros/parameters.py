"""A node's parameters, which are read once, at its start."""

from typing import Any, TypeVar

from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

T = TypeVar("T")

# rclpy reads these itself.
OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


class Parameters:
    """Of a node that declares whatever it is given, so that any stack's own file loads."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._read: set[str] = set()

    def get(self, name: str, default: T) -> T:
        self._read.add(name)
        if not self._node.has_parameter(name):
            self._node.declare_parameter(name, default)
        value: Any = self._node.get_parameter(name).value
        if value is None:
            return default
        if isinstance(default, float) and type(value) is int:
            value = float(value)
        if isinstance(default, list) and not isinstance(value, (str, int, float)):
            value = list(value)
        if type(value) is not type(default):
            kind = type(default).__name__
            raise ValueError(f"the parameter {name} is {value!r}; give a {kind}, as {default!r} is")
        return value

    def numbers(self, name: str, default: list[float]) -> list[float]:
        values = self.get(name, default)
        if len(values) != len(default) or any(type(it) not in (int, float) for it in values):
            raise ValueError(f"the parameter {name} is {values}; give {len(default)} numbers")
        return [float(value) for value in values]

    def finish(self) -> list[str]:
        """Refuses later changes, and gives the names that nothing has read."""
        self._node.add_on_set_parameters_callback(refuse)
        names = self._node.get_parameters_by_prefix("")
        return sorted(it for it in names if it not in self._read and not it.startswith(OWN))


def refuse(changes: list[Parameter]) -> SetParametersResult:
    is_free = all(change.name.startswith(OWN) for change in changes)
    reason = "" if is_free else "parameters are read at the start; start the node again with it"
    return SetParametersResult(successful=is_free, reason=reason)
