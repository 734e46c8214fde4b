"""Plays two MAVROS instances, or two PX4 DDS clients, and prints what it is sent as JSON lines.

The pursuer is 30 m above its home, faces north with its nose 30 degrees down, turns left at
0.2 rad/s and flies east at 2 m/s. The target is 0.001 degrees further east and 2 m higher, and its
estimator started somewhere else.
"""

import json
import math
import sys
import time

import rclpy
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import NavSatFix

LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PX4_OUT = QoSProfile(
    depth=1,
    reliability=ReliabilityPolicy.BEST_EFFORT,
    durability=DurabilityPolicy.TRANSIENT_LOCAL,
)
SIN, COS = math.sin(math.pi / 12), math.cos(math.pi / 12)  # of half the pitch


def note(kind, message, **more):
    fields = {name: getattr(message, name) for name in message.get_fields_and_field_types()}
    print(json.dumps({"kind": kind, **fields, **more}, default=plain), flush=True)


def plain(value):
    if hasattr(value, "tolist"):
        return value.tolist()
    return [value.x, value.y, value.z] if hasattr(value, "x") else None


def play_mavros(node):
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
    node.create_timer(0.2, lambda: states.publish(state))


def play_px4_dds(node):
    from px4_msgs import msg

    status = msg.VehicleStatus(arming_state=2, nav_state=2, vehicle_type=1, system_id=5)

    def name(topic, kind):
        version = getattr(kind, "MESSAGE_VERSION", 0)
        return f"{topic}_v{version}" if version else topic

    def output(topic, message, period_s):
        publisher = node.create_publisher(type(message), name(topic, message), PX4_OUT)

        def publish():
            if hasattr(message, "timestamp"):
                message.timestamp = time.monotonic_ns() // 1000
            publisher.publish(message)

        node.create_timer(period_s, publish)

    def set_mode(command):
        note("mode", command)
        status.nav_state = {(6, 0): 14, (4, 3): 4}[command.param2, command.param3]

    flags = dict.fromkeys(
        ["xy_valid", "z_valid", "v_xy_valid", "v_z_valid", "xy_global", "z_global"], True
    )
    # On PX4's sphere a thousandth of a degree at this latitude is 78.627 m.
    for prefix, longitude, altitude, east in (
        ("/fmu", 10.0, 300.0, 0.0),
        ("/px4_1/fmu", 10.002, 302.0, -78.627),
    ):
        local = msg.VehicleLocalPosition(y=east, z=-30.0, vy=2.0, **flags)
        local.ref_lat, local.ref_lon, local.ref_alt = 45.0, longitude, altitude
        rates = [-0.1, 0.0, -0.1 * math.sqrt(3)]
        odometry = msg.VehicleOdometry(q=[COS, 0.0, -SIN, 0.0], angular_velocity=rates)
        output(f"{prefix}/out/vehicle_local_position", local, 0.05)
        output(f"{prefix}/out/vehicle_odometry", odometry, 0.05)
    output("/fmu/out/vehicle_status", status, 0.2)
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
    {"mavros": play_mavros, "px4_dds": play_px4_dds}[sys.argv[1]](node)
    try:
        rclpy.spin(node)
    except rclpy.executors.ExternalShutdownException:
        sys.exit(0)
