"""The exact search. It knows nothing of dimensions."""
