"""Typer commands and rich rendering."""
