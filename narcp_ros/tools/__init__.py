"""What is behind the `narcp` commands."""
