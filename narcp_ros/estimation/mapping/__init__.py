"""A rolling map round the drone, from points, depth pictures, scans and a rangefinder."""
