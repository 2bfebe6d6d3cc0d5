"""Why a topic brings nothing, by what the graph shows of its publishers."""

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from rclpy.subscription import Subscription

from ndt_match._native import Problem

from .messages import type_name


def mismatch(node: Node, subscription: Subscription) -> Problem | None:
    """A publisher whose messages cannot reach the subscription."""
    topic, wanted = subscription.topic_name, subscription.qos_profile
    kind = type_name(subscription.msg_type)
    for publisher in node.get_publishers_info_by_topic(topic):
        who, offered = f"{topic}: the node {publisher.node_name}", publisher.qos_profile
        if publisher.topic_type != kind:
            text = f"{who} publishes {publisher.topic_type}, and not {kind}"
            return Problem("wrong_type", f"{text}; name it in the parameter for that type", True)
        for policy, weak, strong in [
            ("reliability", ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE),
            ("durability", DurabilityPolicy.VOLATILE, DurabilityPolicy.TRANSIENT_LOCAL),
        ]:
            if (getattr(offered, policy), getattr(wanted, policy)) == (weak, strong):
                text = (
                    f"{who} offers {weak.name.lower()}, and this one asks for {strong.name.lower()}"
                    f"; change the publisher's QoS, or set the parameter "
                    f"qos_overrides.{topic}.subscription.{policy} to {weak.name.lower()}"
                )
                return Problem("qos_mismatch", text, True)
    return None


def silence(node: Node, subscription: Subscription) -> Problem:
    """Of a topic that should have brought a message by now, and has no mismatch."""
    topic = subscription.topic_name
    if node.count_publishers(topic):
        text = (
            "it has a publisher, but nothing arrives; check that the sensor runs. If its messages "
            "are large, give both processes the Fast DDS profile config/fastdds.xml"
        )
        return Problem("silent_topic", f"{topic}: {text}", True)
    kind = type_name(subscription.msg_type)
    others = [name for name, kinds in node.get_topic_names_and_types() if kind in kinds]
    offers = [(name, it) for name in others for it in node.get_publishers_info_by_topic(name)]
    names = {
        name for name, it in offers if it.topic_type == kind and it.node_name != node.get_name()
    }
    hint = f", or name one that has its type: {', '.join(sorted(names)[:8])}" if names else ""
    text = f"{topic}: nothing publishes it; start its publisher in this ROS_DOMAIN_ID{hint}"
    return Problem("silent_topic", text, True)
