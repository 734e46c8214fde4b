"""A language model in a drone's control loop. Importing this loads neither torch nor ROS."""

from pkgutil import extend_path

# colcon generates narcp_ros.msg in another folder, which a source checkout would hide.
__path__ = extend_path(__path__, __name__)

from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.scene import Scene
from narcp_ros.core.state import Command, State
from narcp_ros.orders.order import Order, OrderRefused
from narcp_ros.policy.loading import load_pilot
from narcp_ros.policy.pilot import Decision, Pilot
from narcp_ros.support import VERSION
from narcp_ros.support.errors import NarcpError

__version__ = VERSION
__all__ = [
    "Command",
    "ControlLoop",
    "Decision",
    "NarcpError",
    "Order",
    "OrderRefused",
    "Pilot",
    "Scene",
    "State",
    "load_pilot",
]
