# ros2 launch zed_wrapper zed_camera.launch.py camera_model:=MODEL
# Before version 5.1 of the wrapper, add color:=/zed/zed_node/rgb/image_rect_color
topics:
  color: /zed/zed_node/rgb/color/rect/image
  color_info: /zed/zed_node/rgb/color/rect/camera_info
  depth: /zed/zed_node/depth/depth_registered
  depth_info: /zed/zed_node/depth/camera_info
