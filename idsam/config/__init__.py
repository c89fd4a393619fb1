"""The settings of a run: their fields and defaults, and how they are loaded and checked."""
