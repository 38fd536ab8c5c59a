"""What speaks for or against a candidate that breaks no check."""
