"""The Isaac Gym bridge: a client here, and a worker under Isaac Gym's own Python."""
