"""The script that the client starts. Its standard input is a socket to the client."""

import importlib
import sys
import types
from pathlib import Path

if __name__ == "__main__":
    # Mount narcp_ros/sim under a name of its own: importing narcp_ros needs a newer Python.
    package = types.ModuleType("narcp_sim")
    package.__path__ = [str(Path(__file__).parents[2])]
    sys.modules[package.__name__] = package
    importlib.import_module("narcp_sim.isaac.worker.server").main()
