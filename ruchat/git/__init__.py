"""Git: snapshots of the checkout, private worktrees, and delivering a change."""
