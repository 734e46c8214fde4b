"""`wingman`'s task: hold any place at road speed, on a vehicle that the prompts describe."""
