# Three named targets by a tower and a chimney, and orders in words, with a question and a
# refusal among them. `narcp fly --tour` flies this.
format_version: 2
seconds: 62
drone: {position: [0, 0, 30], heading_deg: 36.227}
sensors: [lidar]
trees:
  - {at: [4.2, -12], height: 42, trunk: 0.8, crown: 0}
buildings:
  - {at: [-3, 7], size: [3, 3, 42], heading_deg: 35}
targets:
  - name: red drone
    position: [4.798892, 1.287107, 30.930751]
    circle: {center: [-4.214904, 5.628801], climb: -0.044746}
    speed: 1.563168
  - name: blue drone
    position: [9.274024, -10.48773, 30]
  - name: weather balloon
    position: [-2.224468, -15.590117, 30]
orders:
  0: follow the red drone on its right, 4 m out
  11: now circle the balloon
  22: how far is it?
  25: make it 3 m
  31: circle it with your lights on
  34: go to the blue one
  44: in 3 seconds, pull back and up from it
may_refuse: [circle it with your lights on]
