"""States, commands, frames, vehicles and faults: the words that all other parts share."""
