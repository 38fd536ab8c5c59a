"""Model servers, and all that sits above them: retries, recovery, the pool and profiles."""
