"""What a change may never do, and what is only noted."""
