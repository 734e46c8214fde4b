"""The paper's pursuit task."""
