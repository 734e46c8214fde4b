"""Simulators: the built-in vehicle, and the interface that the others meet."""
