"""From pictures to tracks. Needs the `camera` extra, but neither torch nor ROS."""
