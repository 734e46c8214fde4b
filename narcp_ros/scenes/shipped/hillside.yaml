# A hiker climbs 12 m over a ridge. The drone then lands on the slope, well above where it armed.
format_version: 2
seconds: 56
drone: {position: [-6, 0, 4]}
sensors: [lidar, rangefinder]
terrain:
  profile: [[10, 0], [50, 12], [60, 12], [100, 0]]
  hills:
    - {at: [32, 8], radius: 12, height: 3}
woods:
  - {corners: [[15, -30], [105, 30]], spacing: 15, height: 9, seed: 3}
targets:
  - name: hiker
    kind: person
    position: [0, 0, 1.2]
    follows_ground: true
    speed: 2
    acceleration: 1
    waypoints: [[40, 4, 1.2], [80, -2, 1.2]]
orders:
  0: follow the hiker, 6 m out and 3 m up
  48: land
