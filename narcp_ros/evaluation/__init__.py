"""Scoring pilots, without ROS."""

from narcp_ros.evaluation.benchmark import evaluate

__all__ = ["evaluate"]
