"""SAM, the loss, the step, the loop and evaluation. It knows no config and no file."""
