"""Plays two MAVROS instances, or two PX4 DDS clients, and prints what it is sent as JSON lines.

The pursuer is 30 m above its home, faces north with its nose 30 degrees down, turns left at
0.2 rad/s and flies east at 2 m/s. The target is 0.001 degrees further east and 2 m higher, and its
estimator started somewhere else. The topic `fault` names what is wrong with them now. The
ground is 12 m below the pursuer.
"""

import json
import math
import struct
import sys
import time

import rclpy
from nav_msgs.msg import Odometry
from rcl_interfaces.msg import ParameterValue
from rcl_interfaces.srv import GetParameters
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import NavSatFix, Range
from std_msgs.msg import String

LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PX4_OUT = QoSProfile(
    depth=1,
    reliability=ReliabilityPolicy.BEST_EFFORT,
    durability=DurabilityPolicy.TRANSIENT_LOCAL,
)
SIN, COS = math.sin(math.pi / 12), math.cos(math.pi / 12)  # of half the pitch
FAULT = String()


def note(kind, message, **more):
    fields = {name: getattr(message, name) for name in message.get_fields_and_field_types()}
    print(json.dumps({"kind": kind, **fields, **more}, default=plain), flush=True)


def plain(value):
    if hasattr(value, "tolist"):
        return value.tolist()
    return [value.x, value.y, value.z] if hasattr(value, "x") else None


def play_mavros(node):
    from mavros_msgs import msg
    from mavros_msgs.msg import HomePosition, PositionTarget, State
    from mavros_msgs.srv import MessageInterval, SetMode

    state, home = State(connected=True, armed=True, mode="LOITER"), HomePosition()
    home.geo.latitude, home.geo.longitude, home.geo.altitude = 45.0, 10.0, 300.0
    states = node.create_publisher(State, "mavros/state", LATCHED)
    node.create_publisher(HomePosition, "mavros/home_position/home", LATCHED).publish(home)
    streaming = set()

    def set_mode(request, response):
        note("mode", request)
        state.mode, response.mode_sent = request.custom_mode, True
        return response

    def vehicle(prefix, longitude, altitude):
        sensor = qos_profile_sensor_data
        odometries = node.create_publisher(Odometry, f"{prefix}/local_position/odom", sensor)
        fixes = node.create_publisher(NavSatFix, f"{prefix}/global_position/global", sensor)

        def set_interval(request, response):
            streaming.add((prefix, request.message_id))
            return response

        def publish():
            odometry = Odometry()
            odometry.header.stamp = node.get_clock().now().to_msg()
            odometry.pose.pose.position.x = 77.0
            q, twist, half = odometry.pose.pose.orientation, odometry.twist.twist, math.sqrt(0.5)
            q.x, q.y, q.z, q.w = -half * SIN, half * SIN, half * COS, half * COS
            twist.linear.y = -2.0
            twist.angular.x, twist.angular.z = -0.1, 0.1 * math.sqrt(3)
            if streaming >= {(prefix, 30), (prefix, 32), (prefix, 33)}:  # as ArduPilot: when asked
                odometries.publish(odometry)
                place = {"latitude": 45.0, "longitude": longitude, "altitude": altitude}
                fixes.publish(NavSatFix(header=odometry.header, **place))

        node.create_service(MessageInterval, f"{prefix}/set_message_interval", set_interval)
        node.create_timer(0.05, publish)

    vehicle("mavros", 10.0, 330.0)
    vehicle("target/mavros", 10.001, 332.0)
    node.create_service(SetMode, "mavros/set_mode", set_mode)
    node.create_subscription(
        PositionTarget,
        "mavros/setpoint_raw/local",
        lambda message: note("setpoint", message),
        qos_profile_sensor_data,
    )
    # MAVROS's own node reads the raw frames, under a name that holds the vehicle's system id.
    reader = rclpy.create_node("mavros", namespace="/mavros")
    reader.create_subscription(msg.Mavlink, "/uas7/mavlink_source", print, qos_profile_sensor_data)
    frames, strangers = (
        node.create_publisher(msg.Mavlink, f"/uas{n}/mavlink_source", 10) for n in (7, 1)
    )
    estimators = node.create_publisher(msg.EstimatorStatus, "target/mavros/estimator_status", 10)
    answers = node.create_publisher(msg.TimesyncStatus, "mavros/timesync_status", 10)
    landed = node.create_publisher(msg.ExtendedState, "mavros/extended_state", 10)
    ranges = node.create_publisher(Range, "mavros/rangefinder_pub", 10)
    goals = node.create_publisher(msg.GlobalPositionTarget, "mavros/setpoint_raw/target_global", 10)

    def ekf_status_report(flags):
        payload = struct.pack("<5fH", *[0.1] * 5, flags).rstrip(b"\0")
        words = struct.unpack("<3Q", payload.ljust(24, b"\xff"))  # the checksum follows it
        header = {"framing_status": 1, "compid": 1, "msgid": 193, "len": len(payload)}
        return msg.Mavlink(**header, payload64=words)

    def report():
        fault, status = FAULT.data, msg.EstimatorStatus()
        state.system_status = 5 if fault == "failsafe" else 4
        state.mode = "RTL" if fault == "failsafe" else state.mode
        states.publish(state)
        frames.publish(ekf_status_report(0x0A7 if fault == "own_gps" else 0x33F))
        strangers.publish(ekf_status_report(0))
        for name in status.get_fields_and_field_types().keys() - {"header"}:
            setattr(status, name, fault != "target_gps" or "horiz" not in name)
        estimators.publish(status)
        if ("mavros", 132) in streaming:
            ranges.publish(Range(range=12 / math.cos(math.pi / 6), max_range=40.0))
        if ("mavros", 245) in streaming:
            landed.publish(msg.ExtendedState(landed_state=1 if fault == "ground" else 2))
        if fault not in ("uplink", "stock"):
            answers.publish(msg.TimesyncStatus())
        if fault == "goal" and ("mavros", 87) in streaming:
            goals.publish(msg.GlobalPositionTarget())

    def get_parameters(request, response):
        known = {
            "GUID_TIMEOUT": ParameterValue(
                type=3, double_value=3.0 if FAULT.data == "stock" else 1.0
            ),
            **dict.fromkeys(
                ("FENCE_ENABLE", "FENCE_ACTION"), ParameterValue(type=2, integer_value=1)
            ),
            "FENCE_TYPE": ParameterValue(type=2, integer_value=7),
        }
        response.values = [known.get(name, ParameterValue()) for name in request.names]
        return response

    node.create_service(GetParameters, "mavros/param/get_parameters", get_parameters)
    node.create_timer(0.1, report)
    return reader


def play_px4_dds(node):
    from px4_msgs import msg

    status = msg.VehicleStatus(arming_state=2, nav_state=2, vehicle_type=1, system_id=5)

    def name(topic, kind):
        version = getattr(kind, "MESSAGE_VERSION", 0)
        return f"{topic}_v{version}" if version else topic

    def output(topic, message, period_s, gps_fault=None):
        publisher = node.create_publisher(type(message), name(topic, message), PX4_OUT)

        def publish():
            if hasattr(message, "timestamp"):
                message.timestamp = time.monotonic_ns() // 1000
            if gps_fault:
                message.xy_valid = FAULT.data != gps_fault
            if hasattr(message, "landed"):
                message.landed = FAULT.data == "ground"
            status.failsafe = FAULT.data == "failsafe"
            status.nav_state = 5 if status.failsafe else status.nav_state
            publisher.publish(message)

        node.create_timer(period_s, publish)

    def set_mode(command):
        note("mode", command)
        status.nav_state = {(6, 0): 14, (4, 3): 4, (4, 6): 18}[command.param2, command.param3]

    flags = dict.fromkeys(
        ["xy_valid", "z_valid", "v_xy_valid", "v_z_valid", "xy_global", "z_global"], True
    )
    # On PX4's sphere a thousandth of a degree at this latitude is 78.627 m.
    for prefix, longitude, altitude, east, gps_fault in (
        ("/fmu", 10.0, 300.0, 0.0, "own_gps"),
        ("/px4_1/fmu", 10.002, 302.0, -78.627, "target_gps"),
    ):
        local = msg.VehicleLocalPosition(y=east, z=-30.0, vy=2.0, **flags)
        local.ref_lat, local.ref_lon, local.ref_alt = 45.0, longitude, altitude
        local.dist_bottom_valid, local.dist_bottom, local.dist_bottom_sensor_bitfield = (
            True,
            12.0,
            1,
        )
        rates = [-0.1, 0.0, -0.1 * math.sqrt(3)]
        odometry = msg.VehicleOdometry(q=[COS, 0.0, -SIN, 0.0], angular_velocity=rates)
        output(f"{prefix}/out/vehicle_local_position", local, 0.05, gps_fault)
        output(f"{prefix}/out/vehicle_odometry", odometry, 0.05)
    output("/fmu/out/vehicle_status", status, 0.2)
    output("/fmu/out/vehicle_land_detected", msg.VehicleLandDetected(), 0.2)
    for topic, kind, action in (
        ("vehicle_command", msg.VehicleCommand, set_mode),
        ("offboard_control_mode", msg.OffboardControlMode, lambda m: note("keep_alive", m)),
        ("trajectory_setpoint", msg.TrajectorySetpoint, lambda m: note("setpoint", m)),
    ):
        node.create_subscription(
            kind, name(f"/fmu/in/{topic}", kind), action, qos_profile_sensor_data
        )


if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("autopilot")
    node.create_subscription(String, "fault", lambda m: setattr(FAULT, "data", m.data), LATCHED)
    kept = {"mavros": play_mavros, "px4_dds": play_px4_dds}[sys.argv[1]](node)
    try:
        rclpy.spin(node)
    except rclpy.executors.ExternalShutdownException:
        sys.exit(0)
