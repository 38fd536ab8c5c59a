"""Starting, following and steering runs, and their journal."""
