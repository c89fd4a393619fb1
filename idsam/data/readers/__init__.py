"""From a path or a name to a data set."""
