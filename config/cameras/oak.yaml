# ros2 launch depthai_ros_driver camera.launch.py
# Version 3 of the driver has driver.launch.py in its place.
topics:
  color: /oak/rgb/image_raw
  color_info: /oak/rgb/camera_info
  depth: /oak/stereo/image_raw
  depth_info: /oak/stereo/camera_info
