# A cyclist turns tightly round a house and a lamp post. The drone has only a depth camera.
format_version: 2
seconds: 45
drone: {position: [-10, 0, 4]}
sensors: [depth, rangefinder]
buildings:
  - {at: [8, 12], size: [14, 10, 9]}
  - {at: [27, 13], size: [18, 12, 14]}
  - {at: [57, 13], size: [14, 12, 11]}
  - {at: [12, -12], size: [20, 10, 12]}
  - {at: [34, -13], size: [16, 12, 8]}
  - {at: [55, -12], size: [18, 10, 15]}
  - {at: [30, 34], size: [12, 20, 10]}
  - {at: [56, 36], size: [12, 22, 7]}
trees:
  - {at: [10, 5.5], height: 7, trunk: 0.12, crown: 0}
  - {at: [22, -5.5], height: 7, trunk: 0.12, crown: 0}
  - {at: [36, 5.5], height: 7, trunk: 0.12, crown: 0}
  - {at: [47, 22], height: 8, crown: 2.5}
targets:
  - name: cyclist
    kind: cyclist
    position: [0, 0, 1.2]
    speed: 2.5
    acceleration: 1
    waypoints: [[38.5, 0, 1.2], [38.5, 48, 1.2]]
orders:
  0: follow the cyclist, 10 m out and 3 m up
