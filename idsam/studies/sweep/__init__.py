"""The dropout-rate sweep and its report."""
