"""A throw-away repository that reads the user's objects. Commits are screened and judged in it."""

import asyncio
import hashlib
import json
import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ruchat.app.bench.history.commits import Commit, changed_paths, is_test_file
from ruchat.app.bench.trees import Tree, Trees, init_repository
from ruchat.config.files import given
from ruchat.config.settings import Settings
from ruchat.core.checks import CheckResult
from ruchat.core.files import is_test_path
from ruchat.workspace.checks.check import Check
from ruchat.workspace.checks.limits import first_limits
from ruchat.workspace.checks.rig import ENVIRONMENT_KEY, Rig
from ruchat.workspace.git.command import Git, GitError, nul_joined
from ruchat.workspace.git.repository import Repository
from ruchat.workspace.git.trees import scratch_index
from ruchat.workspace.git.worktree import Worktree

DEPTH = 200  # of the history that a trial's repository has
_OWN_SETTINGS = ("ruchat.toml", "ruchat.json", ".ruchatignore", ".ruchat/teams/**/*")


def reader(source: Repository) -> Git:
    """A partial clone must not fetch what it lacks: that would write to it."""
    return source.git.with_env(GIT_NO_LAZY_FETCH="1")


@dataclass(frozen=True)
class Lab:
    source: Repository
    settings: Settings
    worktree: Worktree

    @classmethod
    @contextmanager
    def open(cls, source: Repository, settings: Settings) -> Iterator["Lab"]:
        with tempfile.TemporaryDirectory(prefix="ruchat-lab-", ignore_cleanup_errors=True) as folder:
            own = _beside(source, Path(folder, "repo"))
            alternates = own.git_dir / "objects/info/alternates"
            alternates.write_bytes(os.fsencode(source.common_dir / "objects") + b"\n")
            with Worktree.acquire(own, Path(folder, "cache")) as worktree:
                yield cls(source, settings, worktree)

    @property
    def git(self) -> Git:
        return self.worktree.repository.git

    def fingerprint(self) -> str:
        """Changes with the settings of the checks, and with what is installed."""
        rig = asyncio.run(self._rig(self.source.git.tree_of("HEAD")))
        parts = [given(rig.settings), given(self.settings.sandbox), rig.toolchain.fingerprint()]
        return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:12]

    def with_tests(self, commit: Commit) -> str:
        """The parent's tree with the commit's test files."""
        old, new = self._entries(commit.parents[0]), self._entries(commit.id)
        code = {path: entry for path, entry in old.items() if not is_test_file(path)}
        return self._tree(code | {path: entry for path, entry in new.items() if is_test_file(path)})

    def for_judging(self, commit: Commit, repo: Repository, delivered: str) -> str:
        _copy_tree(repo.git, self.git, delivered, known=commit.parents[0])
        old, new = self._entries(commit.parents[0]), self._entries(commit.id)
        tests = {path: entry for path, entry in new.items() if is_test_file(path)}
        return self._tree(Trees(old, new, tests).for_judging(self._entries(delivered)))

    def run_tests(self, commit: Commit, tree: str) -> list[CheckResult]:
        """The commit's tests, as its own tree would have them run, on `tree`."""
        return asyncio.run(self._run_tests(commit, tree))

    def trial_repository(self, root: Path, commit: Commit, tree: str) -> Repository:
        """Holds the parent, its ancestors and `tree`, which is checked out. No later object is in it."""
        repo, parent = _beside(self.source, root), commit.parents[0]
        git = repo.git.with_env(GIT_NO_LAZY_FETCH="1").with_settings({"protocol.version": "2"})
        fetch = (
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--keep",
            str(self.source.common_dir),
        )
        try:
            git.call(*fetch, f"--depth={DEPTH}", parent)
        except GitError:  # a partial clone lacks older files
            git.call(*fetch, "--depth=1", parent)
        head = parent
        if tree != git.tree_of(parent):
            _copy_tree(self.git, git, tree, known=parent)
            head = git.value("commit-tree", "-p", parent, "-m", "Add tests", tree)
        git.call("reset", "--quiet", "--hard", head)
        self._lend_settings(repo)
        return repo

    def _lend_settings(self, repo: Repository) -> None:
        """Today's settings fit today's environment. They are in force, but no part of the tree."""
        root = self.source.root
        paths = [
            str(file.relative_to(root))
            for glob in _OWN_SETTINGS
            for file in root.glob(glob)
            if file.is_file()
        ]
        for path in paths:
            (repo.root / path).parent.mkdir(parents=True, exist_ok=True)
            (repo.root / path).unlink(missing_ok=True)  # it may be a symbolic link
            shutil.copy(root / path, repo.root / path)
        if paths and (tracked := repo.git.fields("ls-files", "-z", "--", *paths)):
            repo.git.call("update-index", "--assume-unchanged", "--", *tracked)
        with (repo.git_dir / "info/exclude").open("a", encoding="utf-8") as exclude:
            exclude.writelines(f"\n/{path}" for path in set(paths) - set(repo.git.fields("ls-files", "-z")))

    async def _run_tests(self, commit: Commit, tree: str) -> list[CheckResult]:
        rig = await self._rig(commit.id)
        changed = filter(is_test_file, changed_paths(self.git, commit.parents[0], commit.id))
        present = self.worktree.blobs().keys() & self._entries(tree).keys()
        files = [path for path in changed if path in present]
        checks = [check for check in rig.checks if check.role != "compare"] or rig.checks
        limits = first_limits(rig.settings.timeout)
        return [await rig.run(tree, check, limits, chosen) for check, chosen in _selections(checks, files)]

    async def _rig(self, tree: str) -> Rig:
        checks = self.settings.check_settings()
        return await Rig.open(self.worktree, tree, self.source.root, checks, self.settings.sandbox)

    def _entries(self, tree: str) -> dict[str, bytes]:
        rows = (row.partition("\t") for row in self.git.fields("ls-tree", "-r", "-z", tree))
        return {path: entry.encode() for entry, _, path in rows}

    def _tree(self, entries: Tree) -> str:
        with scratch_index(self.git) as index:
            rows = nul_joined(f"{entry.decode()}\t{path}" for path, entry in entries.items())
            index.call("update-index", "-z", "--index-info", stdin=rows)
            return index.value("write-tree")


def _beside(source: Repository, root: Path) -> Repository:
    """A new repository whose checks run in the environment of `source`."""
    init_repository(root, f"--object-format={source.git.value('rev-parse', '--show-object-format')}")
    repo = Repository.discover(root)
    repo.git.call("config", ENVIRONMENT_KEY, str(source.root))
    (repo.git_dir / "info").mkdir(exist_ok=True)
    if (exclude := source.common_dir / "info/exclude").is_file():
        shutil.copy(exclude, repo.git_dir / "info")
    return repo


def _copy_tree(origin: Git, target: Git, tree: str, known: str) -> None:
    wanted = f"{tree}\n^{origin.tree_of(known)}\n".encode()
    target.call(
        "unpack-objects",
        "-q",
        stdin=origin.call("pack-objects", "-q", "--revs", "--stdout", stdin=wanted).stdout,
    )


def _selections(checks: Sequence[Check], files: Sequence[str]) -> Iterator[tuple[Check, list[str]]]:
    """The changed test files alone, where a runner takes files. Any test may use a changed fixture."""
    names = [posixpath.basename(path) for path in files]
    are_modules = all(is_test_path(name) and name != "conftest.py" for name in names)
    are_held = files and all(any(check.holds(path) for check in checks) for path in files)
    for check in checks:
        own = [f"./{check.relative(path)}" for path in files if check.holds(path)]
        if not (are_modules and are_held):
            yield check, []
        elif own:
            yield check, own if check.runner.selects == "files" else []
