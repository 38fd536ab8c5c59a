"""The Worker: a loop for a capable model, and narrow questions for a small one."""
