"""From an order and a scene to a place, and to typed progress. It never gives a command."""
