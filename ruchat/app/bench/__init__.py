"""The benchmark: tasks with hidden tests, and trials of the agent on them."""
