import asyncio
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import pytest

from ruchat.checks import environment
from ruchat.checks.checker import Checker
from ruchat.core.checks import CheckSettings, SandboxSettings
from ruchat.git.repository import Repository
from ruchat.git.worktree import Worktree
from tests.support.repos import as_bytes, make_repo


class Project:
    def __init__(self, root, worktree, checker):
        self.root, self.worktree, self.checker = root, worktree, checker
        self.base = worktree.tree

    @cached_property
    def baseline(self):
        return asyncio.run(self.checker.baseline(self.base))

    @property
    def failures(self):
        return {failure.id: failure for failure in self.baseline.failures}

    def judge(self, changes, targets=None, **options):
        targets = list(self.failures) if targets is None else targets
        baseline = self.baseline
        self.worktree.restore(self.base)
        tree = self.worktree.write({path: text and as_bytes(text) for path, text in changes.items()})
        return asyncio.run(self.checker.judge(self.base, baseline, tree, targets, **options))


@pytest.fixture
def project(tmp_path):
    """Makes a repository from files, with a Checker on a worktree of it. Unless asked, no test runs again."""
    with ExitStack() as stack:

        def make(files, sandbox=None, runners=(), repeats=0, **settings):
            root = Path(tmp_path, "my project")
            if files is not None:
                make_repo(root, files)
            worktree = stack.enter_context(Worktree.acquire(Repository.discover(root), tmp_path / "cache"))
            checks, sandbox = CheckSettings(repeats=repeats, **settings), SandboxSettings(**sandbox or {})
            return Project(
                root, worktree, Checker(worktree, root, checks, sandbox, tmp_path / "cache", runners)
            )

        yield make


@pytest.fixture
def impatient(monkeypatch):
    """Hangs are noticed in a second or two, for the baseline as well."""
    monkeypatch.setattr(environment, "FIRST", environment.Timeouts(total=300, test=1.5, silence=120))
    monkeypatch.setattr(environment, "LEAST_TEST", 1.5)
