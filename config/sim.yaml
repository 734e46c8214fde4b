# The sim node. `narcp fly` and pursuit.launch.py read this file, then apply their own arguments.
/**:
  ros__parameters:
    sim: builtin
    scene: ""             # a scene's name or file, in place of the scenario
    scenario: straight
    seed: 0
    start_offset: [0.0, 0.0, 0.0]  # added to the drone's start
    standoff: 0.0         # metres; 0 takes the scenario's
    rate_hz: 50.0         # of steps and states, rounded to a multiple of 10
    command_timeout: 0.5  # seconds of silence before the vehicle hovers
    seconds: 0.0          # exit after flying this long; 0 never
    publish_clock: false  # true: the simulator sets the pace, and the others need use_sim_time
    vehicle: ""           # a name of the fleet, or a file that `narcp fit` wrote
    log: ""               # a new file for the true states and the orders' progress, as JSON Lines
    pictures: ""          # with sim mujoco: a folder for the camera's annotated pictures
    wait_for_recorder: false  # true: hold back the start until narcp/recording is true
    mavlink_port: 14540   # with an autopilot: the bridge's port on loopback
    engage: false         # and whether to engage the bridge unasked
