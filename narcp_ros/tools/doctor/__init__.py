"""The checks of `narcp doctor`."""
