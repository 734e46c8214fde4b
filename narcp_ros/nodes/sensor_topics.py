"""The types of the topics that a map is made from, and of those that show it."""

from nav_msgs.msg import Path
from sensor_msgs.msg import Image, LaserScan, PointCloud2, Range
from visualization_msgs.msg import Marker

from narcp_ros.recordings.map_record import MAP_TOPIC, SIGHT_TOPIC, WAY_TOPIC

SENSOR_TYPES = {"points": PointCloud2, "depth": Image, "scan": LaserScan, "range": Range}
VIEW_TYPES = {MAP_TOPIC: PointCloud2, WAY_TOPIC: Path, SIGHT_TOPIC: Marker}
