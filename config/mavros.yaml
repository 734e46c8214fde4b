# The MAVROS bridge. docs/bridges.md lists the parameters that all bridges share.
/**:
  ros__parameters:
    mavros_namespace: mavros
    target_mavros_namespace: target/mavros   # "": something else publishes the target
    telemetry_hz: 25.0
    range_topic: ""                          # the downward rangefinder; "": its rangefinder_pub or hrlv_ez4_pub
