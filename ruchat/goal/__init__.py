"""What a goal says, and where in the code it points."""
