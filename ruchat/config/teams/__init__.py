"""Teams as users write them, and the built-in ones."""
