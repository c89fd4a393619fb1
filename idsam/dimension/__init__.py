"""Exact nearest neighbours, the intrinsic dimension, and the rule that gives p'."""
