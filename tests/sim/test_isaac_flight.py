"""The worker and the double behind the sim node."""

import signal

import psutil
import pytest
from geometry_msgs.msg import TwistStamped
from ros_support import wait_for
from rosgraph_msgs.msg import Clock

pytestmark = pytest.mark.usefixtures("double")


def speed(command):
    return abs(command.twist.linear.x) + abs(command.twist.linear.y)


def test_the_bridge_flies_and_the_policy_hovers_when_the_worker_dies(ros):
    clocks, commands = ros.listen(Clock, "/clock"), ros.listen(TwistStamped, "uav/cmd_vel")
    sim = ros.start("sim", sim="isaac", publish_clock=True)
    policy = ros.start("policy", policy="classical", use_sim_time=True)
    commands.next(lambda command: speed(command) > 0.5)
    clocks.next()  # this process may discover the sim node seconds after the policy does

    (worker,) = psutil.Process(sim.process.pid).children()
    worker.send_signal(signal.SIGKILL)
    wait_for(lambda: not sim.running, "the sim node to end")
    assert sim.process.returncode == 2
    assert "The Isaac Gym worker died" in sim.output.splitlines()[-1]
    commands.next(lambda command: speed(command) == 0)
    assert policy.running
