# Every parameter of the localizer, at its default. Lengths are in metres, angles in radians, times in
# seconds. Where it says so, 0 or "" stands for none.
/**:
  ros__parameters:
    # The map comes from the first of these that is not "".
    map_path: ""        # A cloud, a folder of tiles or a saved map.
    cloud_map_topic: "" # A latched PointCloud2.
    map_topic: map      # A latched OccupancyGrid, for a 2D laser.
    resolution: 0.0     # The finest voxel's edge. 0 chooses it from the map.

    # The sensors. Each one's mounting comes from tf.
    # cloud_topics: [points]  # PointCloud2. The default is that, unless there is a scan_topic.
    scan_topic: ""      # LaserScan.
    imu_topic: ""       # Imu.
    odometry_topic: ""  # Odometry. With "", the odometry is read from tf.
    gnss_topic: ""      # NavSatFix.
    projection: ""      # For fixes, such as "UTM 54N". With "", what the map's files state.
    time_field: ""      # The field of the per-point times. With "", it is found by its name.
    time_unit: 0.0      # The seconds in one of its counts. With 0, learned from its values.
    settings_path: ""   # A file of noises, units and delays, as `ndt-match track --settings` takes.
    topic_timeout: 2.0  # A topic that is silent for longer is reported.

    # The frames, by AMCL's names.
    global_frame_id: map
    odom_frame_id: odom # With none, the vehicle's frame is published in the map's.
    base_frame_id: base_link
    tf_broadcast: true
    transform_tolerance: 1.0 # How far ahead of the scan the correction is stamped.
    max_hold: 0.0       # How long after the last trusted pose it is repeated. 0 is for ever.

    # The start. Without an initial pose, it is a fix, or else a search of the whole map.
    set_initial_pose: false
    initial_pose: {x: 0.0, y: 0.0, z: 0.0, roll: 0.0, pitch: 0.0, yaw: 0.0}
    # planar: false     # Keeps z at initial_pose.z, and the tilt. The default is true with only a scan_topic.

    # The work.
    time_limit: 0.1     # For one scan. A longer search goes on in the background. With 0, scans wait for it.
    backend: auto       # auto takes a GPU while one works, and else the CPU. Or gpu, cpu or wgpu.
    device: -1          # Which GPU. -1 is that with most free memory.
    gpu_memory_mib: 0   # A hard cap on its memory.
    threads: 0          # 0 is one for each core.
