# The policy node's parameters, at their defaults. docs/ros.md and docs/safety.md describe them.
/**:
  ros__parameters:
    # The pilot
    policy: wingman
    task: ""  # the policy's own
    engine: auto
    view: joint
    actions: auto
    sample: false
    seed: 0
    threads: 2
    colour: red
    standoff: 5.0
    rate_hz: 10.0
    order: ""
    operator: ""
    confirm_orders: false
    preload_reader: false
    enabled: true
    decision_timeout: 0.25
    fallback: hover
    save_vehicle: ""  # a new file for the vehicle that it has learned, written at the end

    # The states
    targets: [""]
    peers: [""]  # the namespaces of our other drones
    state_timeout: 0.5
    fix_timeout: 1.5
    target_source: auto
    target_position_noise: 0.05
    uav_twist_frame: body
    target_twist_frame: body
    accept_leaps: none
    trust_height: auto
    max_position_noise: 25.0
    max_target_depth: 40.0
    give_up_distance: 0.0

    # Range sensors
    obstacle_sensors: [""]  # those it must not fly without: points, depth, scan, range
    obstacle_range: 10.0
    obstacle_view: [87.0, 58.0]
    obstacle_depth_range: 0.0  # as obstacle_range
    obstacle_timeout: 0.6
    obstacle_mounts: [""]  # such as ["lidar 0 0 0.1 0 0.3 0"]: the frame, x y z, roll pitch yaw

    # The safety filter
    min_separation: 1.5
    floor: 1.0
    ceiling: 120.0
    fence_radius: 0.0
    fence_center: [0.0, 0.0]
    keep_out: ""  # a GeoJSON or QGroundControl file of zones
    obstacle_clearance: 1.0
    unseen_speed: 1.0
    max_speed: 6.0
    max_climb: 2.0
    max_yaw_rate: 1.5
    max_acceleration: 5.0

    # What the filter assumes of the vehicle. This fits the simulator; a real one is slower.
    vehicle: nominal
    # These follow `vehicle` unless they are set:
    # vehicle_lag: 0.3
    # vehicle_delay: 0.05
    # vehicle_braking: 5.0
    # vehicle_vertical_lag: 0.0
    # vehicle_vertical_braking: 0.0
    # vehicle_jerk: 0.0
    # vehicle_creep: 0.0
