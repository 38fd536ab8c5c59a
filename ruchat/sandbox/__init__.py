"""Runs commands with limits and, where the platform allows, cut off from the rest of the machine."""
