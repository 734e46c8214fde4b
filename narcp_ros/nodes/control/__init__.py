"""The policy node's parts that need ROS: inputs, parameters, telemetry and diagnostics."""
