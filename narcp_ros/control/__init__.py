"""The logic of one control period, without ROS."""
