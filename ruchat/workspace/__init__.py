"""Git, worktrees, the sandbox and test runners."""
