"""Inference engines: different ways to run the same merged model."""
