"""The error on which a caller may try another engine."""

from narcp_ros.support.errors import NarcpError


class Unavailable(NarcpError):
    """This engine cannot run this model on this machine; another may."""
