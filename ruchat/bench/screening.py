"""Finds the commits whose tests fail on the parent and pass on the commit, in a throw-away clone."""

import asyncio
import hashlib
import json
import os
import posixpath
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import ValidationError

from ruchat.bench.trees import Trees, init_repository
from ruchat.checks.environment import ENVIRONMENT_KEY, Environment, first_limits
from ruchat.checks.runner import Check
from ruchat.config.files import given
from ruchat.config.settings import Settings
from ruchat.core.checks import CheckResult, Failure
from ruchat.core.data import Frozen
from ruchat.core.errors import UsageError
from ruchat.core.repository import is_test_path
from ruchat.git import trees
from ruchat.git.command import Git, GitError
from ruchat.git.repository import Repository
from ruchat.git.worktree import Worktree
from ruchat.teams.plugins import load_runners

DEPTH = 200  # of the history that a trial's repository has
_OWN_SETTINGS = ("ruchat.toml", "ruchat.json", ".ruchatignore", ".ruchat/teams/**/*")

# The search ends after this many commits, or after running the tests of this many, for each one wanted.
READ_EACH, RUN_EACH = 100, 5
_LEAST_WANTED = 4


@dataclass(frozen=True)
class PastCommit:
    id: str
    parents: tuple[str, ...]
    message: str

    @property
    def name(self) -> str:
        return self.id[:10]

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


class Screening(Frozen):
    environment: str = ""
    objection: str | None = None
    fixed: tuple[str, ...] = ()  # fail on the parent, pass on the commit
    passing: tuple[str, ...] = ()  # on the commit


class Skipped(Frozen):
    commit: str
    subject: str
    reason: str


@dataclass
class Search:
    found: list[tuple[PastCommit, Screening]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    shortfall: str | None = None


@dataclass(frozen=True)
class ScratchClone:
    source: Repository
    settings: Settings
    worktree: Worktree

    @classmethod
    @contextmanager
    def open(cls, source: Repository, settings: Settings) -> Iterator["ScratchClone"]:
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
        environment = asyncio.run(self._environment(self.source.git.tree_of("HEAD")))
        parts = [
            given(environment.settings),
            given(self.settings.sandbox),
            environment.toolchain.fingerprint(),
        ]
        return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:12]

    def with_tests(self, commit: PastCommit) -> str:
        """The parent's tree with the commit's test files."""
        old, new = self._entries(commit.parents[0]), self._entries(commit.id)
        code = {path: entry for path, entry in old.items() if not _is_test_file(path)}
        return self._tree(code | {path: entry for path, entry in new.items() if _is_test_file(path)})

    def for_judging(self, commit: PastCommit, repo: Repository, delivered: str) -> str:
        _copy_tree(repo.git, self.git, delivered, known=commit.parents[0])
        old, new = self._entries(commit.parents[0]), self._entries(commit.id)
        tests = {path: entry for path, entry in new.items() if _is_test_file(path)}
        return self._tree(Trees(old, new, tests).for_judging(self._entries(delivered)))

    def run_tests(self, commit: PastCommit, tree: str) -> list[CheckResult]:
        """The commit's tests, as its own tree would have them run, on `tree`."""
        return asyncio.run(self._run_tests(commit, tree))

    def trial_repository(self, root: Path, commit: PastCommit, tree: str) -> Repository:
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

    async def _run_tests(self, commit: PastCommit, tree: str) -> list[CheckResult]:
        environment = await self._environment(commit.id)
        changed = filter(_is_test_file, trees.changes(self.git, commit.parents[0], commit.id))
        present = self.worktree.blobs().keys() & self._entries(tree).keys()
        files = [path for path in changed if path in present]
        checks = [check for check in environment.checks if check.role != "compare"] or environment.checks
        limits = first_limits(environment.settings.timeout)
        return [
            await environment.run(tree, check, limits, chosen) for check, chosen in _selections(checks, files)
        ]

    async def _environment(self, tree: str) -> Environment:
        checks, runners = self.settings.check_settings(), load_runners(self.settings)
        return await Environment.open(
            self.worktree, tree, self.source.root, checks, self.settings.sandbox, runners
        )

    def _entries(self, tree: str) -> dict[str, trees.TreeEntry]:
        return trees.entries(self.git, tree)

    def _tree(self, entries: Mapping[str, trees.TreeEntry]) -> str:
        with trees.scratch_index(self.git) as index:
            trees.set_entries(index, entries)
            return index.value("write-tree")


def search(
    clone: ScratchClone, count: int, globs: Sequence[str], cache: Path, progress: Callable[[str], None]
) -> Search:
    # A partial clone must not fetch what it lacks: that would write to it.
    git, state = clone.source.git.with_env(GIT_NO_LAZY_FETCH="1"), Search()
    ids, environment = _newest_ids(git, globs), clone.fingerprint()
    scale, runs = max(count, _LEAST_WANTED), 0
    for id in ids[: READ_EACH * scale]:
        commit = read_commit(git, id)
        try:
            screening = Screening(objection=_plain_objection(git, commit))
            if not screening.objection:
                screening, runs = _remembered(clone, commit, environment, cache / f"{id}.json"), runs + 1
        except GitError as error:
            screening = Screening(objection=f"its files cannot be read: {error.cause.splitlines()[0]}")
        if screening.objection:
            state.skipped.append(Skipped(commit=id, subject=commit.subject, reason=screening.objection))
            progress(f"{commit.name} skipped: {screening.objection}")
        else:
            state.found.append((commit, screening))
            progress(f"{commit.name} taken: {len(screening.fixed)} of its tests fail on the parent")
        if len(state.found) == count:
            return state
        if runs == RUN_EACH * scale:
            break
    seen = len(state.found) + len(state.skipped)
    state.shortfall = f"Found {len(state.found)} of the {count} commits wanted, among "
    if seen < len(ids):
        state.shortfall += f"the newest {seen}. A larger N searches further, and --task names any commit."
    elif globs:
        state.shortfall += f"the {seen} that --task names."
    else:
        is_shallow = git.value("rev-parse", "--is-shallow-repository") == "true"
        state.shortfall += (
            f"all {seen}." + " This clone is shallow: run `git fetch --unshallow`." * is_shallow
        )
    return state


def passed_ids(results: Sequence[CheckResult]) -> list[str]:
    """A check that names no tests counts as one."""
    whole = [result.name for result in results if result.status == "passed" and not result.lists_passes]
    return [*(id for result in results for id in result.passed), *whole]


def failing_ids(ids: Collection[str], results: Sequence[CheckResult]) -> list[str]:
    """Those that failed, or that a failure kept from running."""
    failures = _failures(results)
    named = {failure.id for failure in failures}
    ran = {*passed_ids(results), *(id for result in results for id in result.skipped)}
    blocked = any(failure.kind != "test" or failure.hides is not None for failure in failures)
    named |= {result.name for result in results if result.failures}
    return [id for id in ids if id in named or (blocked and id not in ran)]


def read_commit(git: Git, id: str) -> PastCommit:
    parents, _, message = git.text("log", "-1", "--format=%P%n%B", id, "--").partition("\n")
    return PastCommit(id, tuple(parents.split()), message.strip())


def lines_changed(git: Git, commit: PastCommit) -> int:
    """Added and removed, outside the tests."""
    rows = (
        row.split("\t", 2)
        for row in git.fields("diff-tree", "-r", "-z", "--numstat", *commit.parents, commit.id)
    )
    return sum(
        int(added) + int(gone) for added, gone, path in rows if added != "-" and not _is_test_file(path)
    )


def _newest_ids(git: Git, globs: Sequence[str]) -> list[str]:
    """Merged branches included, since a merge itself has no message to work from."""
    if git.resolve("HEAD") is None:
        raise UsageError("This repository has no commits.", "Name another with -C.")
    ids = git.value("rev-list", "--date-order", "HEAD", "--").split()
    for glob in globs:
        if not any(fnmatchcase(id, f"{glob}*") for id in ids):
            raise UsageError(f"No commit's id starts with {glob!r}.", "Take one from `git log --oneline`.")
    return [id for id in ids if any(fnmatchcase(id, f"{glob}*") for glob in globs or [""])]


def _plain_objection(git: Git, commit: PastCommit) -> str | None:
    """Why the commit cannot be a task, where no test has to run to tell."""
    if not commit.parents:
        return "it has no parent in this clone"
    if len(commit.parents) > 1:
        return "it is a merge"
    tests = [_is_test_file(path) for path in trees.changes(git, commit.parents[0], commit.id)]
    if not any(tests):
        return "it changes no tests"
    if all(tests):
        return "it changes only tests"
    return None if commit.message else "it has no message"


def _remembered(clone: ScratchClone, commit: PastCommit, environment: str, file: Path) -> Screening:
    with suppress(OSError, ValidationError):
        if (known := Screening.model_validate_json(file.read_bytes())).environment == environment:
            return known
    screening = _screen(clone, commit).model_copy(update={"environment": environment})
    file.parent.mkdir(exist_ok=True)
    file.write_text(screening.model_dump_json(indent=1), encoding="utf-8")
    return screening


def _screen(clone: ScratchClone, commit: PastCommit) -> Screening:
    after = clone.run_tests(commit, commit.id)
    failures, passing = _failures(after), passed_ids(after)
    if not passing and (broken := [result for result in after if result.status == "broken"]):
        return Screening(objection=f"its tests cannot run here: {broken[0].failures[0].summary}")
    if failures and passing:  # what failed before it is no fault of the commit's
        known = {failure.id for failure in _failures(clone.run_tests(commit, commit.parents[0]))}
        failures = [failure for failure in failures if failure.id not in known]
    if failures:
        return Screening(objection=f"its tests fail on the commit itself: {failures[0].line}")
    if not passing:
        return Screening(objection="none of its tests ran: they were skipped, or no runner was found")
    if fixed := failing_ids(passing, clone.run_tests(commit, clone.with_tests(commit))):
        return Screening(fixed=tuple(fixed), passing=tuple(passing))
    return Screening(objection="its tests pass on the parent")


def _failures(results: Sequence[CheckResult]) -> list[Failure]:
    return [failure for result in results for failure in result.failures]


def _is_test_file(path: str) -> bool:
    return is_test_path(path) or "__snapshots__" in path.split("/")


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
            yield check, own if check.runner.takes_files else []
