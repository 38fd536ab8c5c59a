"""A local coding agent that turns a goal into a verified git commit."""
