"""The shared backlog: tasks, the crew, and the workers."""
