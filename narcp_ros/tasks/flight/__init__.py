"""What the tasks of a drone share: scenarios, targets' paths, sensors and the world."""
