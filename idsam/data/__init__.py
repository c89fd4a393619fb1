"""Reading, splitting, batching and augmenting data."""
