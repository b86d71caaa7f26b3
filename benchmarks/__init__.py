"""Speed, always as a ratio to peers in the same run. `python -m benchmarks` runs them all."""
