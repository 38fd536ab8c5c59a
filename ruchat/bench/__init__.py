"""Trials of the agent, on tasks with hidden tests or on a repository's own commits."""
