"""What a policy is asked to do. Only this package knows what axes and quantities mean."""
