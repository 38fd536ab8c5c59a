import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ruchat.core.errors import UsageError
from ruchat.git.repository import Repository
from ruchat.git.worktree import Worktree
from tests.support.repos import git, make_repo, write

CONNECT = "import socket, sys; socket.create_connection(('127.0.0.1', int(sys.argv[1])), 5)"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def test_says_what_is_not_contained(project):
    sandbox = project.sandbox()
    if project.method == "bubblewrap":
        assert (sandbox.contained, sandbox.warning, sandbox.root) == (True, None, project.checkout)
        assert project.run("true", mode="require").exit_code == 0
    else:
        assert (sandbox.contained, sandbox.root) == (False, project.worktree)
        assert "network" in sandbox.warning
        assert ("change your files" in sandbox.warning) == (project.method == "limits")
    assert project.run("pwd").output.strip() == str(sandbox.root)


def test_require_refuses_to_run_uncontained(make_project, fake_bwrap):
    fake_bwrap("echo 'bwrap: not permitted' >&2; exit 1")
    project = make_project("limits")
    with pytest.raises(UsageError, match="not permitted"):
        project.sh("touch ran", mode="require")
    assert not (project.worktree / "ran").exists()


def test_writes_reach_only_the_worktree_scratch_and_what_the_user_allows(guarded):
    outside, allowed = guarded.folder / "outside", guarded.folder / "allowed"
    write(guarded.folder, {"outside/file": "old", "allowed/file": "old"})
    places = [guarded.checkout / "src/a.txt", outside / "file", allowed / "file", guarded.scratch / "file"]
    script = 'for file in src/a.txt "$@"; do printf new > "$file"; done; rm "$2"; mktemp'
    done = guarded.sh(script, *places, readable=(str(outside),), writable=(str(allowed),))
    assert done.exit_code == 0
    assert [place.read_text() for place in places] == ["old", "old", "new", "new"]
    assert (guarded.worktree / "src/a.txt").read_text() == "new"


def test_a_test_can_serve_itself_and_use_multiprocessing(guarded):
    code = """
import multiprocessing, os, socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
multiprocessing.Lock(), os.openpty()
print("fine", file=open("/dev/stdout", "w"))
"""
    assert "fine" in guarded.python(code).output.split("\n")


def test_the_network_is_closed_until_the_user_opens_it(contained):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert "ConnectionRefusedError" in contained.python(CONNECT, port).output
        assert contained.python(CONNECT, port, network=True).exit_code == 0


def test_sockets_in_temporary_folders_are_out_of_reach(contained):
    code = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/s")
        server.listen()
        assert "FileNotFoundError" in contained.python(code, f"{folder}/s").output
        assert contained.python(code, f"{folder}/s", readable=(folder,)).exit_code == 0


def test_capabilities_are_dropped(contained):
    assert int(contained.sh("grep CapEff /proc/self/status").output.split()[1], 16) == 0


def test_home_shows_only_what_toolchains_need(contained, home, monkeypatch):
    private = [".ssh/id", ".aws/credentials", ".netrc", ".cargo/credentials.toml", ".local/share/app/token"]
    private += [
        ".cargo/config.toml",
        ".nvm/.npmrc",
        ".nvm/versions/node/v20/etc/npmrc",
        ".odd/credentials.json",
    ]
    private += [
        "Documents/tax.txt",
        "other/.env",
        ".odd/bin/.env",
        ".odd/state",
        "go/src/a.go",
        "tools/notes",
    ]
    public = [
        ".nvm/versions/node/v20/lib/a.js",
        ".cargo/registry/a",
        ".nvm/nvm.sh",
        "go/pkg/mod/a.go",
        ".local/bin/tool",
        ".odd/lib/part",
    ]
    write(home, dict.fromkeys(private, "private\n") | dict.fromkeys(public, "public\n"))
    write(home, {"dotfiles/kube/config": "private\n", ".odd/bin/odd": ""})
    (home / ".kube").symlink_to("dotfiles/kube")
    write(contained.checkout, {".env": "private\n"})
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{home}/.odd/bin:{home}/tools:{home}:{os.environ['PATH']}")
    script = 'cat .env 2>&-; cd; cat "$@" dotfiles/kube/config 2>&-; touch .made'
    done = contained.sh(script, *private, *public)
    assert (done.exit_code, done.output.split()) == (0, ["public"] * len(public))
    assert not (home / ".made").exists()
    assert contained.sh("cat ~/.netrc", readable=("~/.netrc",)).output == "private\n"
    done = contained.sh("cat ~/.ssh/id ~/.netrc ~/.local/share/app/token 2>&-", readable=("~",))
    assert done.output == "private\n"


def test_cargo_keeps_its_mirror_and_loses_its_tokens(contained, home):
    mirror = '[source.crates-io]\nreplace-with = "ours"\n[registries.ours]\nindex = "sparse+https://crates.test/"\n'
    write(
        home, {".cargo/config.toml": f'{mirror}token = "private"\n[env]\nA = "private"\n', ".cargo/bin/a": ""}
    )
    seen = contained.sh("cat ~/.cargo/config.toml").output
    assert "replace-with" in seen and "crates.test" in seen and "private" not in seen


def test_a_repository_cannot_pass_private_files_off_as_a_toolchain(contained, home):
    write(home, {".app/token": "private"})
    for tree in (contained.checkout, contained.worktree):
        write(tree, {"bin/check": "#!/bin/sh\ncat ~/.app/token"})
        (tree / "bin/check").chmod(0o755)
        (tree / "bin/tool").symlink_to(home / ".app/token")
    assert "No such file" in contained.run("bin/check").output


@pytest.mark.parametrize("kind", ["gitfile", "alternates"])
def test_git_reads_but_cannot_write(contained, kind):
    if kind == "alternates":
        shutil.rmtree(contained.worktree)
        git(contained.folder, "clone", "-q", "--shared", str(contained.checkout), str(contained.worktree))
    write(contained.worktree, {"src/a.txt": "new"})
    assert contained.sh("git log --format=%s; git status -s").output == "Start\n M src/a.txt\n"
    for script in ("git commit -am x", "git config a.b c", "mv .git moved", 'cd "$1" && mv .git moved'):
        assert contained.sh(script, contained.worktree).exit_code != 0
    assert contained.sh("cd /tmp; git init -q own; cd own; git commit --allow-empty -m x").exit_code == 0


def test_git_works_in_a_pooled_worktree_with_a_submodule(contained):
    library = make_repo(contained.folder / "library", {"b.txt": "b"})
    git(contained.checkout, "-c", "protocol.file.allow=always", "submodule", "add", str(library), "lib")
    git(contained.checkout, "commit", "-qm", "Add lib")
    with Worktree.acquire(Repository.discover(contained.checkout), contained.folder / "cache") as worktree:
        worktree.write({"src/a.txt": b"new"})
        contained.worktree, contained.scratch = worktree.path, worktree.scratch
        assert contained.sh("git status -s; cat lib/b.txt").output == "M  src/a.txt\nb"


def test_an_editable_install_imports_the_patched_code(contained):
    venv = contained.checkout / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    write(next(venv.glob("lib/*/site-packages")), {"shop.pth": str(contained.checkout / "src")})
    write(contained.checkout, {"src/shop.py": "print('old')"})
    for word in ("one", "two"):
        write(contained.worktree, {"src/shop.py": f"print('{word}')"})
        assert contained.run(".venv/bin/python", "-c", "import shop", links=[".venv"]).output == f"{word}\n"
    assert not (contained.worktree / "src/__pycache__").exists()


def test_an_environment_in_a_temporary_folder_works_from_the_path(contained, monkeypatch):
    venv = contained.folder / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    assert contained.run("python", "-c", "import sys; print(sys.prefix)").output.strip() == str(venv)


@needs("cargo")
def test_cargo_works(guarded):
    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
    write(guarded.worktree, {"Cargo.toml": manifest, "src/lib.rs": "#[test] fn adds() {}"})
    assert "1 passed" in guarded.run("cargo", "test", "--offline", "--lib").output


@needs("node")
def test_node_works(guarded):
    write(guarded.worktree, {"a.test.js": "require('node:test')('adds', () => {})"})
    assert "pass 1" in guarded.run("node", "--test").output


def test_a_command_can_find_its_control_groups(contained):
    """Java reads its memory limit there, and crashes where the path is wrong."""
    assert contained.run("cat", "/proc/self/cgroup").output == Path("/proc/self/cgroup").read_text()


@needs("go")
def test_go_works(contained):
    source = 'package main\nfunc main() { println("built") }\n'
    write(contained.worktree, {"go.mod": "module shop\ngo 1.18\n", "main.go": source})
    assert contained.run("go", "run", ".", timeout=300).output == "built\n"
