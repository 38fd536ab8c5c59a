import asyncio
import os
import shutil
import sys
from pathlib import Path

import pytest

from ruchat.core.checks import SandboxSettings
from ruchat.sandbox.probe import probe
from ruchat.sandbox.sandbox import Place, Sandbox
from tests.support.repos import git, make_repo

IGNORED = ".venv/\nnode_modules/\ngenerated/\n.env\nlocal.cfg\n"


class Project:
    """A checkout and its worktree, with sandboxes of one kind."""

    def __init__(self, folder, method):
        self.folder, self.method = folder, method
        self.checkout = make_repo(folder / "check out", {".gitignore": IGNORED, "src/a.txt": "old"})
        self.worktree, self.scratch = folder / "worktree", folder / "scratch"
        git(self.checkout, "worktree", "add", "-q", "--detach", str(self.worktree))

    def sandbox(self, links=(), **settings):
        mode = "off" if self.method == "limits" else "auto"
        place = Place(self.worktree, self.checkout, self.scratch, tuple(links))
        return Sandbox(SandboxSettings(**{"mode": mode, **settings}), place)

    def run(self, *argv, timeout=120, env=None, cwd="", **settings):
        return asyncio.run(self.sandbox(**settings).run(argv, timeout=timeout, env=env or {}, cwd=cwd))

    def sh(self, script, *arguments, **options):
        return self.run("sh", "-c", script, "sh", *map(str, arguments), **options)

    def python(self, code, *arguments, **options):
        return self.run(sys.executable, "-c", code, *map(str, arguments), **options)


@pytest.fixture
def fake_bwrap(tmp_path, monkeypatch):
    def install(script):
        program = tmp_path / "programs/bwrap"
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/sh\nreal='{shutil.which('bwrap')}'\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")

    return install


@pytest.fixture
def make_project(tmp_path, fake_bwrap):
    def make(method):
        if method == "landlock":
            fake_bwrap("echo 'bwrap: not permitted' >&2; exit 1")
        if method != "limits" and probe(SandboxSettings()).method != method:
            pytest.skip(f"{method} does not work here")
        return Project(tmp_path, method)

    return make


@pytest.fixture(params=["bubblewrap", "landlock", "limits"])
def project(request, make_project):
    return make_project(request.param)


@pytest.fixture(params=["bubblewrap", "landlock"])
def guarded(request, make_project):
    return make_project(request.param)


@pytest.fixture
def contained(make_project):
    return make_project("bubblewrap")


@pytest.fixture
def home(tmp_path, monkeypatch) -> Path:
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    for name in ("CARGO_HOME", "NVM_DIR", "GOPATH"):
        monkeypatch.delenv(name, raising=False)
    return folder
