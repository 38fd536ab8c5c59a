"""The index, the memories and the vector stores."""
