<launch>
  <arg name="map" description="A cloud, a folder of tiles or a saved map"/>
  <arg name="points" default="points" description="The LiDAR's PointCloud2 topic"/>
  <arg name="params_file" default="$(find-pkg-share ndt_match_ros)/config/localizer.yaml" description="Other sensors and settings"/>
  <arg name="base_frame" default="base_link" description="The vehicle's frame. With no tf, give the LiDAR's own"/>
  <arg name="odom_frame" default="odom" description="The odometry's frame, or none"/>
  <arg name="use_sim_time" default="false"/>
  <arg name="rviz" default="false"/>

  <node pkg="ndt_match_ros" exec="localizer" name="ndt_match" output="both">
    <env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share ndt_match_ros)/config/fastdds.xml)"/>
    <param from="$(var params_file)"/>
    <param name="map_path" value="$(var map)"/>
    <param name="base_frame_id" value="$(var base_frame)"/>
    <param name="odom_frame_id" value="$(var odom_frame)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="points" to="$(var points)"/>
  </node>

  <node if="$(var rviz)" pkg="rviz2" exec="rviz2" args="-d $(find-pkg-share ndt_match_ros)/config/localizer.rviz">
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>
</launch>
