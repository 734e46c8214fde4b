"""Moves this process into a network namespace that has loopback alone, where Linux allows it.

DDS binds every interface even when its discovery is limited to localhost.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1


def _enter():
    uid, gid = os.geteuid(), os.getegid()
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    if unshare(CLONE_NEWNET):  # not privileged: a user namespace lends the right
        if unshare(CLONE_NEWUSER | CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "unshare")
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def enter_if_allowed():
    """Returns whether it did. There is no way back from half-way, so a child tries first."""
    if sys.platform != "linux":
        return False
    if (child := os.fork()) == 0:
        status = 1
        try:
            _enter()
            status = 0
        finally:
            os._exit(status)
    if os.waitpid(child, 0)[1]:
        return False
    try:
        _enter()
    except OSError:  # a process that already has threads gets no user namespace
        return False
    return True
