"""One module for each test runner."""
