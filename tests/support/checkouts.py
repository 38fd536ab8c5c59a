"""The user's side of a run: what their checkout holds, and a change delivered to it."""

import asyncio

from ruchat.git.deliver import deliver
from ruchat.git.repository import Repository
from ruchat.git.worktree import Worktree
from tests.support.repos import as_bytes, git, write

ODD_NAMES = ["a b.py", "é ü.py", "q'\".py", "[x]*.py", "-n.py", ":(top)x.py", "tab\there.py", "new\nline.py"]


def lines(**replaced):
    """Twenty lines, far enough apart to merge: lines(l2="mine") replaces the second."""
    return "".join(f"{replaced.get(f'l{n}', f'line {n}')}\n" for n in range(1, 21))


def files_in(root):
    """Each file's content and whether it is executable; each symlink's target."""
    return {
        path.relative_to(root).as_posix(): (
            path.readlink() if path.is_symlink() else (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        )
        for path in root.rglob("*")
        if ".git" not in path.relative_to(root).parts and (path.is_symlink() or path.is_file())
    }


def state_of(root):
    own = {name: (root / ".git" / name).read_bytes() for name in ("index", "config", "HEAD")}
    return files_in(root), own, git(root, "rev-parse", "HEAD"), git(root, "stash", "list")


def commit(root, files, message="Work"):
    write(root, files)
    git(root, "add", "-A")
    git(root, "commit", "-qm", message)


def branches(root):
    return git(root, "for-each-ref", "--format=%(refname:strip=2)", "refs/heads").split()


def install_hook(root, script, name="pre-commit", folder=".git/hooks"):
    write(root, {f"{folder}/{name}": f"#!/bin/sh\n{script}\n"})
    (root / folder / name).chmod(0o755)


async def run_async(root, cache, changes, slug="fix", run_id="r1"):
    repository = Repository.discover(root)
    snapshot = repository.snapshot()
    with Worktree.acquire(repository, cache) as worktree:
        worktree.restore(snapshot.tree)
        tree = worktree.write({path: None if new is None else as_bytes(new) for path, new in changes.items()})
        return await deliver(repository, worktree, snapshot, tree, slug=slug, message="Fix it", run_id=run_id)


def run(root, cache, changes, **names):
    return asyncio.run(run_async(root, cache, changes, **names))
