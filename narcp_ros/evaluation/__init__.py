"""Scoring pilots, without ROS."""

from narcp_ros.evaluation.benchmark import Flights, evaluate, fly_episodes

__all__ = ["Flights", "evaluate", "fly_episodes"]
