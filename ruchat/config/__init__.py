"""Settings, teams and model profiles."""
