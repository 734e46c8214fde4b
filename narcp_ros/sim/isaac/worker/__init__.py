"""What runs under Isaac Gym's Python 3.8. It imports only isaacgym, torch and numpy.

Imports between our modules are relative, because narcp_ros is not installed there.
"""
