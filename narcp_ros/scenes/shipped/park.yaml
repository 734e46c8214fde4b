# By sight alone: nobody here carries a tracker. Fly it with `narcp fly --sim mujoco`.
format_version: 2
seconds: 50
drone: {position: [-2, 0, 4]}
sensors: []
trees:
  - {at: [22, 12], height: 7, crown: 2.2}
  - {at: [34, -11], height: 8, crown: 2.5}
  - {at: [48, 13], height: 7, crown: 2}
  - {at: [60, -6], height: 8, crown: 2.5}
targets:
  - name: Ana
    kind: person
    colour: red
    position: [9, 2, 0.9]
    speed: 1.2
    acceleration: 1
    waypoints: [{wait: 6}, [22, 1, 0.9], [32, -3, 0.9], [40, -2, 0.9]]
  - name: Ben
    kind: person
    colour: blue
    position: [10, -3, 0.9]
    speed: 1.1
    acceleration: 1
    waypoints: [{wait: 7}, [20, 4, 0.9], [30, 5, 0.9], [44, 3, 0.9]]
  - name: Cleo
    kind: person
    colour: yellow
    position: [30, -8, 0.9]
    speed: 1
    acceleration: 1
    waypoints: [{wait: 12}, [23, 7, 0.9]]
  - {name: car, kind: car, colour: white, position: [19, -8, 0.75]}
orders:
  2: what do you see?
  4: follow the person in the red shirt, 8 m out and 3 m up
  32: follow the person in blue, 8 m out and 3 m up
