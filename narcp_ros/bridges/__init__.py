"""Frames and protocols of outside systems. Nothing here imports ROS."""
