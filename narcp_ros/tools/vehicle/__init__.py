"""The nodes that fly a real vehicle."""
