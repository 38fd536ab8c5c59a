"""Symbols, references and ranking."""
