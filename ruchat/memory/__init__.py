"""The index of passages, its filters, and the vector stores."""
