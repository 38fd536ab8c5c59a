"""From a model's reply to new bytes."""
