import time

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import NavSatFix

from narcp_ros import State
from narcp_ros.bridges.ros_messages import odometry_from_state, stamp_at
from narcp_ros.core.geodesy import enu_to_geodetic
from narcp_ros.evaluation.feeds import ORIGIN
from narcp_ros.nodes import qos


def fix_at(position):
    latitude, longitude, altitude = enu_to_geodetic(position, ORIGIN).tolist()
    return NavSatFix(latitude=latitude, longitude=longitude, altitude=altitude)


def test_relayed_fixes_in_another_datum_with_a_step_and_a_wild_one_are_followed_level(ros):
    commands = ros.listen(TwistStamped, "uav/cmd_vel")
    reports = ros.listen(DiagnosticArray, "/diagnostics")
    own = ros.publisher(Odometry, "uav/odom", qos.SENSOR)
    phone = ros.publisher(NavSatFix, "target/fix", qos.SENSOR)
    ros.publisher(NavSatFix, "narcp/origin", qos.LATCHED).publish(fix_at((0, 0, 0)))
    first_s, spoiled = time.time(), {}

    def relay():
        """Each fix ten times. The drone stays behind, so it should always ask to fly east."""
        now_s = time.time()
        second = int(now_s - first_s)
        since = second - spoiled.get("from", second)
        fix = fix_at((40 + 4 * second, 80 * (since == 2), -40 - 15 * (since >= 4)))
        fix.header.stamp = stamp_at(now_s)
        own.publish(odometry_from_state(State((1, 0, 7.5)), stamp_at(now_s)))
        phone.publish(fix)

    ros.repeat(relay, 10)
    # A loaded machine is no fault.
    ros.start("policy", policy="classical", state_timeout=5, fix_timeout=5, decision_timeout=5)
    commands.next(lambda twist: twist.twist.linear.x > 2)
    spoiled["from"], start = int(time.time() - first_s), len(commands)
    commands.next(lambda _: time.time() - first_s > spoiled["from"] + 6)
    for twist in commands[start:]:
        linear = twist.twist.linear
        assert linear.x > 1 and (linear.y, linear.z) == pytest.approx((0, 0), abs=0.2)
    assert any("another datum" in row.message for row in reports.next().status)
