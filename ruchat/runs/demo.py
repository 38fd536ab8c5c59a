"""A small repository with one failing test, to try the real agent on."""

import tempfile
from pathlib import Path

from ruchat.core.errors import UsageError
from ruchat.git.command import Git

GOAL = "make the tests pass"

_FILES = {
    ".gitignore": "__pycache__/\n",
    "stats.py": '''\
def mean(values):
    """Return the average of the values."""
    return sum(values) / len(values)


def largest(values):
    """Return the largest of the values."""
    best = values[0]
    for value in values:
        if value < best:
            best = value
    return best
''',
    "test_stats.py": """\
import unittest

from stats import largest, mean


class StatsTest(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(mean([1, 2, 6]), 3)

    def test_largest(self):
        self.assertEqual(largest([3, 9, 2]), 9)
""",
}


def make_demo(folder: Path | None) -> Path:
    root = folder or Path(tempfile.mkdtemp(prefix="ruchat-demo-"))
    try:
        root.mkdir(parents=True, exist_ok=True)
        if any(root.iterdir()):
            raise UsageError(f"{root} is not empty.", "Name a new folder for the demo, or none.")
        for name, text in _FILES.items():
            (root / name).write_text(text)
    except OSError as error:
        raise UsageError(
            f"Cannot make the demo in {root}: {error.strerror}.", "Name another folder."
        ) from error
    git = Git(root)
    git.call("init", "--quiet")
    # This repository is ours, and the demo has to work for someone who has not set git up.
    for key, value in {
        "user.name": "ruchat demo",
        "user.email": "demo@localhost",
        "commit.gpgSign": "false",
    }.items():
        git.call("config", key, value)
    git.call("add", ".")
    git.call("commit", "--quiet", "--no-verify", "--message", "Add statistics helpers")
    return root.resolve()
