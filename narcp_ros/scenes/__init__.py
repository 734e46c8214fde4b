"""Simulated flights as data: the drone, its targets and their routes, limits and timed orders."""
