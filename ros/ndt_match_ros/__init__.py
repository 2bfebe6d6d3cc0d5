"""ROS 2 nodes that carry messages to and from ndt_match. See docs/ros.md."""
