<!-- In place of Autoware's file of this name, whose arguments it takes. -->
<launch>
  <arg name="node_name" default="ndt_scan_matcher" description="Autoware's diagnostic graph needs this name"/>
  <arg name="param_file" default="$(find-pkg-share ndt_match_ros)/config/ndt_scan_matcher.yaml"/>
  <arg name="client_map_loader" default="pcd_loader_service"/>
  <arg name="input_initial_pose_topic" default="ekf_pose_with_covariance"/>
  <arg name="input_pointcloud" default="points_raw"/>
  <arg name="input_regularization_pose_topic" default="unused"/>
  <arg name="input_service_trigger_node" default="trigger_node"/>
  <arg name="output_pose_topic" default="ndt_pose"/>
  <arg name="output_pose_with_covariance_topic" default="ndt_pose_with_covariance"/>

  <node pkg="ndt_match_ros" exec="ndt_scan_matcher" name="$(var node_name)" output="both">
    <param from="$(var param_file)"/>
    <remap from="ekf_pose_with_covariance" to="$(var input_initial_pose_topic)"/>
    <remap from="ndt_pose" to="$(var output_pose_topic)"/>
    <remap from="ndt_pose_with_covariance" to="$(var output_pose_with_covariance_topic)"/>
    <remap from="pcd_loader_service" to="$(var client_map_loader)"/>
    <remap from="points_raw" to="$(var input_pointcloud)"/>
    <remap from="trigger_node_srv" to="$(var input_service_trigger_node)"/>
  </node>
</launch>
