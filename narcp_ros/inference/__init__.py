"""The one way to fetch, compile, cache and run a model. It knows no task, order or pilot."""
