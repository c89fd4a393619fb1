"""What a run stores: checkpoints, records, metrics and the lock."""
