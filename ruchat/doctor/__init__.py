"""Looking over the set-up. Nothing here writes a file or loads a model."""
