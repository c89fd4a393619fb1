"""A trained model: loading, export, predictions and features."""
