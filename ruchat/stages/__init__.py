"""The pipeline's stages and their prompts."""
