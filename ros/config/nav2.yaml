# In place of AMCL. The `amcl` section of your own Nav2 file loads as well, and may hold any key of
# localizer.yaml.
/**:
  ros__parameters:
    base_frame_id: base_footprint
    # A 2D laser, in map_server's grid. For a 3D LiDAR, make this "", and give cloud_topics and map_path.
    scan_topic: scan
    map_topic: map
