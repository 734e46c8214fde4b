"""The committed training configs, as package data."""
