"""Which examples are copies of others."""
