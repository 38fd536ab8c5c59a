"""Teams as users write them, the built-in ones, and plugins."""
