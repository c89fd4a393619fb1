"""What idsam finds in data and in models: dimensions, layers and complexity."""
