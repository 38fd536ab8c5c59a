"""The shared backlog in state.db. Each change checks its rule and writes in one transaction."""
