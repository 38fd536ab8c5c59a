"""Data and protocols. No I/O."""
