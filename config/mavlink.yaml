# The MAVLink bridge. docs/bridges.md lists the parameters that all bridges share.
/**:
  ros__parameters:
    connection: "udpin:127.0.0.1:14540"   # or udpout:HOST:PORT, tcp:HOST:PORT, /dev/NAME[,BAUD]
    target_connection: ""                 # empty: the target is on the pursuer's connection
    system_id: 1
    target_system_id: 2                   # 0: something else publishes the target
    telemetry_hz: 25.0
    signing_key_file: ""                  # a file with the MAVLink 2 signing key; empty: unsigned
    # target_signing_key_file: none       # for a target_connection of its own; by default the pursuer's key
