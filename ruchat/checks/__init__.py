"""Finding, running and comparing a project's own checks."""
