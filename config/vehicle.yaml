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
    # Safe on either firmware's stock tune. Name yours, ardupilot or px4, to follow more closely.
    vehicle: any_stock
