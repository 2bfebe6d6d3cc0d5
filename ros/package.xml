<?xml version="1.0"?>
<package format="3">
  <name>ndt_match_ros</name>
  <version>0.1.0</version>
  <description>
    LiDAR localization with NDT, on a GPU or the CPU: on its own, in place of AMCL, or in place of
    Autoware's ndt_scan_matcher. It needs the Python package ndt-match from the same checkout.
  </description>
  <maintainer email="nobody@example.invalid">The ndt-match project</maintainer>
  <license>MIT OR Apache-2.0</license>

  <!-- nav2_msgs and Autoware's messages come with those stacks, and only their users need them. -->
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
