"""The index and the memories of one repository."""
