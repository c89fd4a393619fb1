"""From a config to a trained work directory, and from there to predictions."""
