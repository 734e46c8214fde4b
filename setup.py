"""Packaging for pip. The metadata is in pyproject.toml; colcon builds with CMakeLists.txt."""

from setuptools import find_packages, setup

setup(
    packages=[
        *find_packages(include=["narcp_ros*"]),
        *find_packages("training", include=["narcp_training*"]),
        "narcp_training.configs",
    ],
    package_dir={
        "narcp_ros": "narcp_ros",
        "narcp_training": "training/narcp_training",
        "narcp_training.configs": "training/configs",
    },
    package_data={
        "narcp_ros": ["py.typed", "policies/*/*", "policy/engines/*.[ch]"],
        "narcp_training.configs": ["*.yaml", "*/*.yaml"],
    },
)
