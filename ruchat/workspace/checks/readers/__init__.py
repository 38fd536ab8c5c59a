"""One reader for each kind of runner output."""
