"""The parts of the policy node. `deciding` and `controller` hold its logic and need no ROS."""
