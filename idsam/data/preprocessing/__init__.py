"""What is fitted on the training split, and stored with a run."""
