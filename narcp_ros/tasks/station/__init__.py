"""Four axes that hold any place: the task of the policy `wingman`."""
