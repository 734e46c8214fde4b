"""Packaging for pip. The metadata is in pyproject.toml; colcon builds with CMakeLists.txt."""

from setuptools import find_namespace_packages, setup

setup(
    packages=[
        *find_namespace_packages(include=["narcp_ros", "narcp_ros.*"]),  # bundles too
        "narcp_ros.config",
        *find_namespace_packages("training", include=["narcp_training*"]),  # phrases too
        "narcp_training.configs",
        "narcp_training.configs.methods",
    ],
    package_dir={
        "narcp_ros": "narcp_ros",
        "narcp_ros.config": "config",
        "narcp_training": "training/narcp_training",
        "narcp_training.configs": "training/configs",
    },
    package_data={"": ["*.*"]},
    # colcon would otherwise share build/ with setuptools.
    options={"build": {"build_base": "build/python"}},
)
