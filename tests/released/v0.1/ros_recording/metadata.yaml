rosbag2_bagfile_information:
  version: 8
  storage_identifier: mcap
  starting_time:
    nanoseconds_since_epoch: 1798218184690891429
  duration:
    nanoseconds: 4129919212
  message_count: 404
  topics_with_message_count:
  - topic_metadata:
      name: /fly_23d452/uav/cmd_vel
      type: geometry_msgs/msg/TwistStamped
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_5f0fcd4f81d5d06ad9b4c4c63e3ea51b82d6ae4d0558f1d475229b1121db6f64
    message_count: 43
  - topic_metadata:
      name: /fly_23d452/narcp/latency
      type: narcp_ros/msg/Latency
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_22d4c820ed391753046dd7bdf303f61a20e26e67cb2612f263df62cfb275749a
    message_count: 43
  - topic_metadata:
      name: /fly_23d452/narcp/status
      type: narcp_ros/msg/Status
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_e2d28f6bb4888e7887fcb187d376042b7da8304456c9d5822aee999db92bcebc
    message_count: 43
  - topic_metadata:
      name: /diagnostics
      type: diagnostic_msgs/msg/DiagnosticArray
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_5a8a36efb05fb25070fa0fb3810290c0e6cd4862b54a8fb975a1ee8dc55a333e
    message_count: 7
  - topic_metadata:
      name: /fly_23d452/uav/odom
      type: nav_msgs/msg/Odometry
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
    message_count: 107
  - topic_metadata:
      name: /fly_23d452/uav/cmd_heading
      type: std_msgs/msg/Float64
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_705ba9c3d1a09df43737eb67095534de36fd426c0587779bda2bc51fe790182a
    message_count: 28
  - topic_metadata:
      name: /fly_23d452/target/odom
      type: nav_msgs/msg/Odometry
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
    message_count: 106
  - topic_metadata:
      name: /fly_23d452/narcp/standoff
      type: std_msgs/msg/Float64
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_705ba9c3d1a09df43737eb67095534de36fd426c0587779bda2bc51fe790182a
    message_count: 1
  - topic_metadata:
      name: /fly_23d452/narcp/colour
      type: std_msgs/msg/String
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
    message_count: 1
  - topic_metadata:
      name: /fly_23d452/narcp/decision
      type: narcp_ros/msg/Decision
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_580b3a1b266608981409d524298c3c755091b8c7670bac5591051b88f80885b5
    message_count: 25
  compression_format: ''
  compression_mode: ''
  relative_file_paths:
  - flight_0.mcap
  files:
  - path: flight_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1798218184690891429
    duration:
      nanoseconds: 4129919212
    message_count: 404
  custom_data: null
  ros_distro: jazzy
