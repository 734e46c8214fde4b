"""What stands in a simulated world, and the sensors that see it."""
