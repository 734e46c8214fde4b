"""A firmware's own simulator (SITL, software in the loop), flown through the real bridge."""
