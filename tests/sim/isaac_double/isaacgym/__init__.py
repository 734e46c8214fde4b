"""A strict test double of the Isaac Gym calls that the worker makes. It is not Isaac Gym.

It integrates free rigid bodies from the applied forces, and refuses wrong shapes, dtypes,
attributes and call order. It has no contacts, no GPU and no window.

ISAAC_DOUBLE_FAULT makes it fail: no_driver, no_gpu, no_display, close_window, or one of
die, hang and nan with the physics step at which that happens, as in `hang:50`.
"""

import sys

if "torch" in sys.modules:
    raise ImportError("isaacgym must be imported before torch")

print("isaacgym test double")  # the real one also talks on standard output
