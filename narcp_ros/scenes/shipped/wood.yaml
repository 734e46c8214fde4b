# A walker among trunks 5 m apart, and a drone with a lidar under the crowns.
format_version: 2
seconds: 50
drone: {position: [-6, 0, 3.5]}
sensors: [lidar, rangefinder]
woods:
  - {corners: [[5, -25], [75, 25]], spacing: 5}
targets:
  - name: walker
    kind: person
    position: [0, 0, 1.2]
    speed: 2
    acceleration: 1
    waypoints: [[20, 4, 1.2], [38, -8, 1.2], [55, 6, 1.2], [72, 2, 1.2]]
orders:
  0: follow the walker, 6 m out and 2 m up
  15: follow the walker on the left, 6 m out and 2 m up
