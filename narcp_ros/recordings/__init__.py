"""Recorded flights: reading everyone's logs, and writing our own. Nothing here needs ROS."""

from narcp_ros.recordings.reading import read_recording, target_path
from narcp_ros.recordings.recording import Episode, Recording

__all__ = ["Episode", "Recording", "read_recording", "target_path"]
