"""Ways to choose the keep probability."""
