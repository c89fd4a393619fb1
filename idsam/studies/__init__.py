"""Experiments over many runs, their statistics and their pages."""
