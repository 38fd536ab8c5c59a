from contextlib import ExitStack

import pytest

from ruchat.git.repository import Repository
from ruchat.git.worktree import Worktree
from tests.support.checkouts import lines
from tests.support.repos import make_repo


@pytest.fixture
def root(tmp_path):
    return make_repo(tmp_path / "my project", {"a.py": lines(), "src/b.py": "b\n", ".gitignore": "build/\n"})


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def repository(root):
    return Repository.discover(root)


@pytest.fixture
def open_worktree(root, cache):
    """A worktree at the checkout's snapshot, as it is when called."""
    with ExitStack() as stack:

        def opened():
            repository = Repository.discover(root)
            worktree = stack.enter_context(Worktree.acquire(repository, cache))
            worktree.restore(repository.snapshot().tree)
            return worktree

        yield opened
