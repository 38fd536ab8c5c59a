"""Settings, and reading the files that users write."""
