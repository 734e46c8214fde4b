"""Looking at a running ROS graph: the checks of `narcp doctor` and the view of `narcp monitor`."""
