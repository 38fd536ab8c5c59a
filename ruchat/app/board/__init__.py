"""The shared backlog: adding, working and merging tasks."""
