"""Trains the reader of orders."""
