# The sim node. `narcp fly` and pursuit.launch.py read this file, then apply their own arguments.
/**:
  ros__parameters:
    sim: builtin
    scene: ""             # a scene's name or file, in place of the scenario
    scenario: straight
    seed: 0
    standoff: 0.0         # metres; 0 takes the scenario's
    rate_hz: 50.0         # of steps and states, rounded to a multiple of 10
    command_timeout: 0.5  # seconds of silence before the vehicle hovers
    seconds: 0.0          # exit after flying this long; 0 never
    publish_clock: false  # true: the simulator sets the pace, and the others need use_sim_time
