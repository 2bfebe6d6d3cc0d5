<!-- In place of Nav2's localization_launch.py. The node has AMCL's name, and is not a managed one. -->
<launch>
  <arg name="map" description="The YAML file of the occupancy grid, for map_server"/>
  <arg name="params_file" default="$(find-pkg-share ndt_match_ros)/config/nav2.yaml" description="Its amcl section is read over config/nav2.yaml"/>
  <arg name="use_sim_time" default="false"/>

  <node pkg="ndt_match_ros" exec="localizer" name="amcl" output="both">
    <env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share ndt_match_ros)/config/fastdds.xml)"/>
    <param from="$(find-pkg-share ndt_match_ros)/config/nav2.yaml"/>
    <param from="$(var params_file)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="/tf" to="tf"/>
    <remap from="/tf_static" to="tf_static"/>
    <remap from="~/pose" to="amcl_pose"/>
  </node>

  <node pkg="nav2_map_server" exec="map_server" name="map_server" output="both">
    <param name="yaml_filename" value="$(var map)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>

  <node pkg="nav2_lifecycle_manager" exec="lifecycle_manager" name="lifecycle_manager_localization" output="both">
    <param name="node_names" value="[map_server]"/>
    <param name="autostart" value="true"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>
</launch>
