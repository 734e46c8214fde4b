"""Four axes that hold any place, on a vehicle that the prompts say nothing of."""
