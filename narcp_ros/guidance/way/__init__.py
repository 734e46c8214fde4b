"""Finding the way round obstacles, zones and other drones. The planning is classical."""
