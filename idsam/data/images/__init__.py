"""Decoding and augmenting pictures."""
