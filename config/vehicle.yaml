# The policy node on a real vehicle: what differs from its defaults. The launch files add the fence.
/**:
  ros__parameters:
    enabled: false
    confirm_orders: true    # an order is read back, and flown only once confirmed
    preload_reader: true
    standoff: 10.0
    min_separation: 5.0     # m; two GNSS receivers without RTK disagree by metres
    floor: 5.0              # m above the frame's zero, not above the terrain
    give_up_distance: 100.0 # m beyond the stand-off
    # The slower of the two stock tunes, so it is safe on PX4 too. Or px4, or a file from `narcp fit`.
    vehicle: ardupilot
