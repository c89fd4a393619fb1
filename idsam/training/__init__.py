"""SAM, the training step, the loop and the work directory."""
