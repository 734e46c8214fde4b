"""Pictures of a simulated world, drawn by MuJoCo. Needs the `mujoco` extra."""
