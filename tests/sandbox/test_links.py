import asyncio
import shutil

import pytest

from ruchat.core.errors import UsageError
from ruchat.sandbox import bubblewrap
from tests.support.repos import git, write

FILES = {"node_modules/dep/index.js": "1", "web/app/generated/api.txt": "2", "local.cfg": "3"}
LINKS = ["node_modules", "web/app/generated/", "./local.cfg", "node_modules/dep", "absent"]
WITHOUT_OVERLAYS = 'case "$*" in *--tmp-overlay*) exit 1;; esac; exec "$real" "$@"'
USE_PACKAGES = "mkdir -p node_modules/.cache/x && cat node_modules/dep/index.js node_modules/own/a.txt"


def test_links_appear_unseen_by_git_and_leave_no_trace(project):
    write(project.checkout, FILES)
    before = sorted(project.worktree.rglob("*"))
    assert project.sh('cat "$@"; git status -s', *FILES, links=LINKS).output == "123"
    assert sorted(project.worktree.rglob("*")) == before


def test_linked_files_cannot_be_changed(guarded):
    write(guarded.checkout, FILES)
    guarded.sh('for file; do echo changed > "$file"; rm -rf "$file"; done', *FILES, links=LINKS)
    assert {name: (guarded.checkout / name).read_text() for name in FILES} == FILES


def add_packages(project):
    write(project.checkout, FILES)
    (project.checkout / "node_modules/own").symlink_to("../src")
    write(project.worktree, {"src/a.txt": "patched"})


def test_node_modules_takes_caches_and_its_workspace_packages_are_the_patched_ones(project):
    add_packages(project)
    assert project.sh(USE_PACKAGES, links=LINKS).output == "1patched"
    assert not (project.checkout / "node_modules/.cache").exists()


@pytest.mark.parametrize("huge", [False, True])
def test_so_it_is_with_an_older_bubblewrap(contained, fake_bwrap, monkeypatch, huge):
    fake_bwrap(WITHOUT_OVERLAYS)
    add_packages(contained)
    if huge:
        monkeypatch.setattr(bubblewrap, "_MOST_PACKAGE_MOUNTS", 1)
        (contained.checkout / "node_modules/.cache").mkdir()
    assert contained.sh(USE_PACKAGES, links=LINKS).output == "1patched"
    assert not (contained.checkout / "node_modules/.cache/x").exists()


def test_links_stay_while_another_command_runs(project):
    write(project.checkout, FILES)
    sandbox = project.sandbox(LINKS)

    async def overlap():
        script = "until [ -e go ]; do sleep 0.02; done; cat local.cfg"
        slow = asyncio.create_task(sandbox.run(["sh", "-c", script], timeout=30))
        await sandbox.run(["true"], timeout=30)
        (project.worktree / "go").touch()
        return await slow

    assert asyncio.run(overlap()).output == "3"


def test_a_checkout_that_is_its_own_worktree_keeps_its_files(project):
    write(project.checkout, FILES)
    project.worktree = project.checkout
    assert project.run("cat", *FILES, links=LINKS).output == "123"
    assert {name: (project.checkout / name).read_text() for name in FILES} == FILES


def test_a_link_never_hides_the_patch(project):
    write(project.worktree, {"src/a.txt": "patched"})
    assert project.run("cat", "src/a.txt", links=["src"]).output == "patched"
    assert git(project.worktree, "status", "-s") == "M src/a.txt"


@pytest.mark.parametrize("link", ["../outside", "/outside", ".", "", ".git/config", "door/file", "a\0"])
def test_a_link_cannot_leave_the_checkout(make_project, link):
    project = make_project("limits")
    write(project.folder, {"outside/file": "private"})
    (project.checkout / "door").symlink_to("../outside")
    with pytest.raises(UsageError, match="inside the checkout"):
        project.run("true", links=[link])


def test_a_symbolic_link_out_of_the_checkout_reveals_only_a_toolchain(contained, home):
    write(home, {".envs/shop/bin/tool": "tool", ".app/token": "private"})
    (contained.checkout / ".venv").symlink_to(home / ".envs/shop")
    (contained.checkout / "door").symlink_to(home / ".app")
    assert contained.sh("cat .venv/bin/tool door/token 2>&-", links=[".venv", "door"]).output == "tool"


def test_tidying_up_follows_no_symbolic_link_that_a_command_made(make_project):
    project = make_project("limits")
    write(project.checkout, FILES)
    write(project.folder, {"outside/app/generated/keep": "kept"})
    sandbox = project.sandbox(LINKS)
    asyncio.run(sandbox.run(["sh", "-c", "mv web moved; ln -s ../outside web"], timeout=30))
    with pytest.raises(UsageError, match="not a plain folder"):
        asyncio.run(sandbox.run(["true"], timeout=30))
    assert (project.folder / "outside/app/generated/keep").exists()


def test_what_a_killed_run_left_behind_is_replaced(project):
    write(project.checkout, FILES)
    shutil.copytree(project.checkout / "node_modules", project.worktree / "node_modules")
    write(project.worktree, {"local.cfg": "", "node_modules/dep/index.js": "stale"})
    assert project.run("cat", *FILES, links=LINKS).output == "123"


def test_secrets_are_linked_only_when_the_user_allows_it(project):
    write(project.checkout, {".env": "private", "generated/deep/.env": "private", "generated/deep/a": "a"})
    with pytest.raises(UsageError, match=r"sandbox\.readable"):
        project.run("true", links=[".env"])
    assert project.sh("cat generated/deep/a generated/deep/.env 2>&-", links=["generated"]).output == "a"
    allowed = (str(project.checkout / ".env"),)
    assert project.run("cat", ".env", links=[".env"], readable=allowed).output == "private"
