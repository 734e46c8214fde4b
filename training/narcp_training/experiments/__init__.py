"""The paper's experiments: what to run, running it, and its tables and figures."""
