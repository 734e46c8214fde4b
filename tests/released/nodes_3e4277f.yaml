# What the docs of commit 3e4277f show of two nodes.
policy:
  node: policy
  started with: {policy: classical}
  topics and services:
    uav/odom: nav_msgs/msg/Odometry
    target/odom: nav_msgs/msg/Odometry
    target/pose: geometry_msgs/msg/PoseStamped
    target/fix: sensor_msgs/msg/NavSatFix
    uav/fix: sensor_msgs/msg/NavSatFix
    narcp/origin: sensor_msgs/msg/NavSatFix
    narcp/standoff: std_msgs/msg/Float64
    narcp/colour: std_msgs/msg/String
    narcp/order: std_msgs/msg/String
    uav/cmd_vel: geometry_msgs/msg/TwistStamped
    uav/cmd_heading: std_msgs/msg/Float64
    narcp/status: narcp_ros/msg/Status
    narcp/latency: narcp_ros/msg/Latency
    narcp/decision: narcp_ros/msg/Decision
    narcp/task_decision: narcp_ros/msg/TaskDecision
    narcp/heard: std_msgs/msg/String
    narcp/readback: std_msgs/msg/String
    narcp/standing_order: std_msgs/msg/String
    diagnostics: diagnostic_msgs/msg/DiagnosticArray
    narcp/enable: std_srvs/srv/SetBool
    narcp/give_order: narcp_ros/srv/GiveOrder
    narcp/confirm: std_srvs/srv/SetBool
  parameters: >
    policy task engine view actions sample seed threads standoff colour order confirm_orders
    preload_reader rate_hz enabled state_timeout fix_timeout decision_timeout fallback targets
    target_source target_position_noise uav_twist_frame target_twist_frame accept_leaps
    max_position_noise trust_height max_target_depth give_up_distance use_sim_time
    min_separation floor ceiling fence_radius fence_center max_speed max_climb max_yaw_rate
    max_acceleration vehicle
mavlink:
  node: bridge
  started with: {connection: "udpin:127.0.0.1:24549"}
  topics and services:
    uav/odom: nav_msgs/msg/Odometry
    target/odom: nav_msgs/msg/Odometry
    uav/cmd_vel: geometry_msgs/msg/TwistStamped
    bridge/cmd_vel: geometry_msgs/msg/TwistStamped
    bridge/status: diagnostic_msgs/msg/DiagnosticStatus
    bridge/enable: std_srvs/srv/SetBool
    bridge/engage: std_srvs/srv/SetBool
  parameters: >
    command_timeout link_timeout resume_timeout hover_timeout engage_height yaw_control
    heading_lead positions origin frame_id publish_fix geoid_height connection target_connection
    system_id target_system_id signing_key_file target_signing_key_file telemetry_hz
