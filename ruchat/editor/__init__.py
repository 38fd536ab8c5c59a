"""ruchat in an editor, through the Agent Client Protocol."""
