"""The `narcp` command, and its reports and plots."""
