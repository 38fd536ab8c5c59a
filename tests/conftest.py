import os
import signal

import pytest
from hypothesis import settings

from ruchat.code.index import CodeIndex
from ruchat.code.syntax import TreeSitterSyntax
from tests.support.agent import PROJECT
from tests.support.repos import MemoryFiles, make_repo

pytest_plugins = ["tests.support.live", "tests.support.library", "tests.support.running"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and the runs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def private_user(tmp_path_factory, monkeypatch):
    """No test reads or writes the settings, caches or git identity of whoever runs it."""
    home = tmp_path_factory.mktemp("user")
    (home / "gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
    )
    for name in [
        name
        for name in os.environ
        if name.startswith(("GIT_", "RUCHAT_", "CHROMA_")) and "_TEST_" not in name
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for kind in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))
    return home


@pytest.fixture
def calc(tmp_path):
    """A repository in which `add` subtracts, and one test says so."""
    return make_repo(tmp_path / "calc", PROJECT)


@pytest.fixture
def index_of(tmp_path):
    return lambda files: CodeIndex(MemoryFiles(files), TreeSitterSyntax(), tmp_path / "cache")
