"""Tasks made from a repository's own commits."""
