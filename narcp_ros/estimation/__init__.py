"""From the states that people really have to the two that a pilot needs. Needs no ROS."""
