# An rgbd_camera sensor behind ros_gz_bridge, with /clock bridged too.
# The topics lie under the sensor's <topic>. Unless its SDF names an optical frame, set optical_frame as well.
topics:
  color: /rgbd_camera/image
  color_info: /rgbd_camera/camera_info
  depth: /rgbd_camera/depth_image
settings:
  use_sim_time: true
  camera_range_m: 1000.0  # simulated depth is as good far away
