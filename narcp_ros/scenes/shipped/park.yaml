# By sight alone: nobody here carries a tracker. Fly it with `narcp fly --sim mujoco`.
# Ben crosses in front of Ana, who then walks behind a wall.
format_version: 2
seconds: 40
drone: {position: [-1, 0, 4.5]}
sensors: []
trees:
  - {at: [30, 13], height: 7, crown: 2.2}
  - {at: [36, -15], height: 8, crown: 2.5}
  - {at: [52, 12], height: 7, crown: 2}
  - {at: [60, -6], height: 8, crown: 2.5}
walls:
  - {ends: [[17.2, -1.6], [17.2, -4.2]], height: 2.4, thickness: 0.2}
targets:
  - name: Ana
    kind: person
    colour: red
    position: [9, 1, 0.9]
    speed: 1.2
    acceleration: 1
    waypoints: [{wait: 6}, [18, 0, 0.9], [18, -6, 0.9], [27, -7, 0.9], [38, -5, 0.9]]
  - name: Ben
    kind: person
    colour: blue
    position: [10, -3, 0.9]
    speed: 1.1
    acceleration: 1
    waypoints: [{wait: 6}, [14, 2, 0.9], [22, 3, 0.9], [33, -2, 0.9], [44, 4, 0.9]]
  - name: Cleo
    kind: person
    colour: yellow
    position: [22, 7, 0.9]
    speed: 1
    acceleration: 1
    waypoints: [{wait: 14}, [31, -12, 0.9]]
  - {name: car, kind: car, colour: white, position: [17, 9, 0.75]}
orders:
  2: what do you see?
  4: follow the person in the red shirt, 8 m out and 4 m up
  30: follow the person in blue, 8 m out and 4 m up
