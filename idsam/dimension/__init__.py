"""The intrinsic dimension: its estimators, and how far to trust them."""
