"""Typed tools."""
