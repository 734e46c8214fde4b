"""Keep-out zones and other drones, with real nodes."""

import json
import time
from itertools import combinations

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from ros_support import wait_for
from sensor_msgs.msg import NavSatFix

from narcp_ros.core.geodesy import enu_to_geodetic
from narcp_ros.nodes import qos
from narcp_ros.tools.fly.plan import FlightPlan
from narcp_ros.tools.fly.several import several_drones

PATIENT = {"state_timeout": 5, "decision_timeout": 5}
ORIGIN = (47.4, 8.5, 400.0)


def position(odometry):
    point = odometry.pose.pose.position
    return np.array([point.x, point.y, point.z])


def test_it_waits_for_a_fix_and_then_flies_round_a_zone(ros, tmp_path):
    latitude, longitude, _ = enu_to_geodetic((10.0, 0.5, 0.0), ORIGIN).tolist()
    circle = {"inclusion": False, "circle": {"center": [latitude, longitude], "radius": 3}}
    (zones := tmp_path / "site.plan").write_text(json.dumps({"geoFence": {"circles": [circle]}}))
    (scene := tmp_path / "scene.yaml").write_text(
        "drone: {position: [0, 0, 3]}\ntargets: [{name: target, position: [25, 0, 3]}]\n"
    )
    states, reports = ros.listen(Odometry, "uav/odom"), ros.listen(DiagnosticArray, "/diagnostics")
    ros.start("sim", scene=str(scene))
    ros.start("policy", policy="classical", keep_out=str(zones), **PATIENT)
    reports.next(lambda report: any("cannot be placed" in row.message for row in report.status))
    assert np.linalg.norm(position(states.next()) - (0, 0, 3)) < 0.1

    origin = NavSatFix(latitude=ORIGIN[0], longitude=ORIGIN[1], altitude=ORIGIN[2])
    origin.status.status = origin.status.STATUS_FIX
    ros.publisher(NavSatFix, "narcp/origin", qos.LATCHED).publish(origin)
    states.next(lambda state: position(state)[0] > 18)
    assert min(np.hypot(*(position(state)[:2] - (10, 0.5))) for state in list(states)) > 3


def test_the_drones_of_the_launch_file_take_different_places(ros):
    plan = FlightPlan(policy="classical", pilot=PATIENT)
    nodes = several_drones(plan, "2", "follow side=behind distance=6 height=2")
    drones = [ros.listen(Odometry, f"/drone{number}/uav/odom") for number in (1, 2)]
    target = ros.listen(Odometry, "/drone1/target/odom")
    for each in nodes:
        ros.start(
            each.node.name, each.namespace, each.node.files, each.remaps, **each.node.parameters
        )
    apart_m, settled_s = [], []

    def have_settled():
        if not (target and all(drones)):
            return False
        places = [position(states[-1]) for states in drones]
        apart_m.extend(np.linalg.norm(a - b) for a, b in combinations(places, 2))
        near = all(np.linalg.norm(place - position(target[-1])) < 10 for place in places)
        moving = all(np.linalg.norm(position(each[-1]) - position(each[0])) > 3 for each in drones)
        settled_s[:] = [*settled_s, time.monotonic()] if near and moving else []
        return settled_s and settled_s[-1] - settled_s[0] > 4

    wait_for(have_settled, "both drones to follow the target")
    assert min(apart_m) > 1.5 and apart_m[-1] > 2.5
