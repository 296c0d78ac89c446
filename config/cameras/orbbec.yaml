# ros2 launch orbbec_camera gemini_330_series.launch.py depth_registration:=true
topics:
  color: /camera/color/image_raw
  color_info: /camera/color/camera_info
  depth: /camera/depth/image_raw
  depth_info: /camera/depth/camera_info
