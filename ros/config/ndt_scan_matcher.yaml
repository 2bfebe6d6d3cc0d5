# Every parameter that the node reads, at its default. Autoware's own file loads as well.
/**:
  ros__parameters:
    frame:
      map_frame: map
      base_frame: base_link
      ndt_base_frame: ndt_base_link # Shows every result in tf, trusted or not.

    ndt:
      resolution: 2.0 # The finest voxel's edge, in metres.
      num_threads: 0  # 0 is one for each core.

    sensor_points:
      timeout_sec: 1.0        # An older scan is warned of.
      required_distance: 10.0 # A scan that reaches less far is dropped.
      viewpoint: [0.0, 0.0, 2.0] # Ours: the LiDAR's place, for scans that come in base_frame.

    validation:
      # A scan is dropped if the filter's two poses are further from its stamp, or from each other.
      initial_pose_timeout_sec: 1.0
      initial_pose_distance_tolerance_m: 10.0
      # A result that is further from the filter's pose is warned of.
      initial_to_result_distance_tolerance_m: 3.0
      # So is a slower match. It also ends the search for rivals, and the pose is then not trusted.
      critical_upper_bound_exe_time_ms: 100.0

    # covariance.output_pose_covariance, 36 numbers, has the least variances on its diagonal: by
    # default 0.0225 m² and 0.000625 rad².

    dynamic_map_loading:
      update_distance: 20.0 # Tiles are asked for after this many metres,
      map_radius: 150.0     # within this radius.
      lidar_radius: 100.0   # A LiDAR that reaches beyond them is reported.

    # Ours, as in localizer.yaml.
    backend: auto
    device: -1
    gpu_memory_mib: 0
    topic_timeout: 2.0
