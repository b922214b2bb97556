"""From parallel text to checkpoints. `run.train` is the entry point."""
