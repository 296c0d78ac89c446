# ros2 launch realsense2_camera rs_launch.py align_depth.enable:=true enable_sync:=true
# For a D405 on a driver from before October 2025, add color:=/camera/camera/color/image_rect_raw
topics:
  color: /camera/camera/color/image_raw
  color_info: /camera/camera/color/camera_info
  depth: /camera/camera/aligned_depth_to_color/image_raw
  depth_info: /camera/camera/aligned_depth_to_color/camera_info
