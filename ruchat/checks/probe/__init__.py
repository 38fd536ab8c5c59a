"""Copied beside a project's tests as `ruchat_probe`. Standard library only; runs on Python 3.8."""
