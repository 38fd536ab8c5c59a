"""The pipeline: the runner, its stages, their tools and their prompts."""
