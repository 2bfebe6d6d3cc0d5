"""The sensors' topics, which are read as bytes and outside the executor.

rclpy's executor goes through all of a node's entities for each message, and would put a scan behind
any service call. This waits as `rclpy.wait_for_message` does, on these topics alone.
"""

from collections.abc import Iterator

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription

from .messages import type_name

# How soon a scan that has waited for a silent sensor is let through.
WAIT_NS = 50_000_000


class Unserved(ReentrantCallbackGroup):
    """What is in this group is left alone by the executor."""

    def can_execute(self, _entity: object) -> bool:
        return False


class Intake:
    def __init__(self, node: Node, subscriptions: list[Subscription]) -> None:
        self._topics = [(it, it.topic_name, type_name(it.msg_type)) for it in subscriptions]
        count = len(subscriptions)
        self._wait_set = rclpy_implementation.WaitSet(count, 0, 0, 0, 0, 0, node.context.handle)

    def wait(self) -> None:
        self._wait_set.clear_entities()
        for subscription, _, _ in self._topics:
            self._wait_set.add_subscription(subscription.handle)
        self._wait_set.wait(WAIT_NS)

    def take(self) -> Iterator[tuple[str, str, bytes]]:
        """The topic, the type and the bytes of all that waits, in the subscriptions' order."""
        ready = self._wait_set.get_ready_entities("subscription")
        for subscription, topic, kind in self._topics:
            if subscription.handle.pointer not in ready:
                continue
            # No more than its queue holds, so that a flood keeps no other topic waiting.
            for _ in range(max(subscription.qos_profile.depth, 1)):
                taken = subscription.handle.take_message(subscription.msg_type, True)
                if taken is None:
                    break
                yield topic, kind, taken[0]
