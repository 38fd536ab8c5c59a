"""Data and protocols that several packages share. No I/O."""
