"""From a scene and a standing order to the place that the drone should be in."""
