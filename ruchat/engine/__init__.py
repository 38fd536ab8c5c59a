"""The runner, and a stage's door to the world."""
