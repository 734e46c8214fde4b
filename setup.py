"""Packaging for pip. The metadata is in pyproject.toml; colcon builds with CMakeLists.txt."""

from setuptools import find_packages, setup

setup(
    packages=[
        *find_packages(include=["narcp_ros*"]),
        "narcp_ros.config",
        *find_packages("training", include=["narcp_training*"]),
        "narcp_training.configs",
    ],
    package_dir={
        "narcp_ros": "narcp_ros",
        "narcp_ros.config": "config",
        "narcp_training": "training/narcp_training",
        "narcp_training.configs": "training/configs",
    },
    package_data={
        "": ["*.*", "**/*.urdf"],
        "narcp_ros": ["policies/*/*"],
        "narcp_training.configs": ["*/*.yaml"],
    },
    # colcon would otherwise share build/ with setuptools.
    options={"build": {"build_base": "build/python"}},
)
