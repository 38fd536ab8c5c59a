import gc
import os
import signal
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from hypothesis import settings

from ruchat.checks.runners.go import Go
from ruchat.code.index import CodeIndex
from ruchat.code.syntax import TreeSitterSyntax
from tests.support.agent import PROJECT
from tests.support.repos import MemoryFiles, make_repo

pytest_plugins = ["tests.support.live", "tests.support.library", "tests.support.running"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and the runs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.set_threshold(100_000)  # as the command does


@pytest.fixture(autouse=True)
def private_user(tmp_path_factory, monkeypatch):
    """No test reads or writes the settings, caches or git identity of whoever runs it."""
    home = tmp_path_factory.mktemp("user")
    (home / "gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
        "[core]\nfsync = none\n[maintenance]\nauto = false\n"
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


@pytest.fixture(scope="session")
def bare_environment(tmp_path_factory):
    """A Python with pytest alone. The plugins in ours would double the time of each of a project's runs."""
    folder = tmp_path_factory.mktemp("python")
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        package = distribution(name)
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (packages / top).symlink_to(package.locate_file(top))
    # Collecting garbage, above all as it ends, is a sixth of a short pytest run.
    (packages / "quick.pth").write_text("import gc; gc.disable(); gc.collect = gc.freeze\n")
    return folder


@pytest.fixture(autouse=True)
def quick_checks(private_user, bare_environment, monkeypatch):
    """Most of this suite's time goes on the tests of its small projects. Few of those are flaky."""
    monkeypatch.setenv("VIRTUAL_ENV", str(bare_environment))
    monkeypatch.setenv("RUCHAT_CHECK_REPEATS", "0")


@pytest.fixture
def warm_go(request, monkeypatch):
    """Sandbox settings for a build cache that outlasts the test, as a user's worktree has one."""
    cache, variables = str(request.config.cache.mkdir("go-build")), Go.variables
    monkeypatch.setattr(Go, "variables", lambda *given: variables(*given) | {"GOCACHE": cache})
    return {"writable": [cache]}


@pytest.fixture
def calc(tmp_path):
    """A repository in which `add` subtracts, and one test says so."""
    return make_repo(tmp_path / "calc", PROJECT)


@pytest.fixture
def index_of(tmp_path):
    return lambda files: CodeIndex(MemoryFiles(files), TreeSitterSyntax(), tmp_path / "cache")
