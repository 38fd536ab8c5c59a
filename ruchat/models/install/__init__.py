"""Getting models into Ollama: pulled from a registry, or imported from Hugging Face or a folder."""
