# The policy node on a real vehicle: what differs from its defaults. The launch files add the fence.
# These are cautious guesses. `narcp fit` measures your vehicle's lag and delay from a recording.
/**:
  ros__parameters:
    enabled: false
    standoff: 10.0
    min_separation: 5.0     # m; two GNSS receivers without RTK disagree by metres
    floor: 5.0              # m above the frame's zero, not above the terrain
    vehicle_lag: 0.5        # s
    vehicle_delay: 0.15     # s
    vehicle_braking: 2.5    # m/s^2
