"""Published image models: their modules, their weights, and a new classifier on top."""
