"""Changes that need no model: they are right, or they are not made."""
