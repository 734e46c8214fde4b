"""Recorded flights: reading everyone's logs, and writing our own. Nothing here needs ROS."""

from narcp_ros.recordings.reading import read_recording

__all__ = ["read_recording"]
