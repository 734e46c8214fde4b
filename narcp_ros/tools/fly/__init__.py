"""A simulated ROS 2 flight: its processes, its log and its scores. Nothing here imports ROS."""
