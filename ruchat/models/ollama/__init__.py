"""Ollama as a model server."""
