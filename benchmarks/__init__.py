"""Speed and memory, measured beside peers. Run one with `python -m benchmarks.NAME`."""
