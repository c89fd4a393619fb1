"""The back end for a CPU: tile pairs are screened by a bound, and the few survivors measured."""
