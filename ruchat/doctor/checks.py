"""Runs the project's checks as a run would, in a way that leaves the repository as it is."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from ruchat.checks.checker import Checker
from ruchat.checks.runner import Runner
from ruchat.config.settings import Settings
from ruchat.core.checks import CheckResult
from ruchat.doctor.notes import Note, warning
from ruchat.git.repository import Repository
from ruchat.git.worktree import Worktree
from ruchat.runs.order import start_folder


async def run(repository: Repository, start: Path, settings: Settings, added: Iterable[Runner]) -> list[Note]:
    if settings.no_check:
        return [
            warning("tests", "The checks are turned off, so no commit is verified.", "Remove `no_check`.")
        ]
    checks = settings.check_settings().started_in(start_folder(start, repository.root), False)
    with TemporaryDirectory(prefix="ruchat-doctor-", ignore_cleanup_errors=True) as folder:
        apart = _writing_to(Path(folder).resolve() / "git", repository)
        with Worktree.acquire(apart, Path(folder)) as worktree:
            checker = Checker(worktree, repository.root, checks, settings.sandbox, Path(folder), tuple(added))
            baseline = await checker.baseline(apart.snapshot().tree)
    none = warning(
        "tests", "No tests were found, so no commit can be verified.", "Set `check` in ruchat.toml."
    )
    return [_note(result) for result in baseline.results] or [none]


def _writing_to(git_dir: Path, repository: Repository) -> Repository:
    """The same checkout, with a git folder of its own that borrows the objects."""
    git_dir.mkdir()
    for each in repository.common_dir.iterdir():
        if each.is_file():
            shutil.copy2(each, git_dir)
        elif each.name in ("refs", "reftable", "info") or "crypt" in each.name:
            shutil.copytree(each, git_dir / each.name)
    for name in ("HEAD", "index"):
        if (repository.git_dir / name).exists():
            shutil.copy2(repository.git_dir / name, git_dir)
    (git_dir / "objects/info").mkdir(parents=True)
    (git_dir / "objects/info/alternates").write_text(f"{repository.common_dir / 'objects'}\n")
    (git_dir / "lfs").mkdir()
    if (store := repository.common_dir / "lfs/objects").is_dir():
        (git_dir / "lfs/objects").symlink_to(store)
    return Repository(repository.root, git_dir, git_dir)


def _note(result: CheckResult) -> Note:
    remedy = " ".join(result.hints)
    if result.status == "broken":
        cause, _, usual = result.warnings[0].rpartition(". ")
        return Note(
            topic="tests", status="error", detail=f"{cause}." if cause else usual, remedy=remedy or usual
        )
    counts = (
        f"{len(result.passed)} pass, {len(result.failures)} fail" if result.lists_passes else result.status
    )
    first = "".join(f" The first: {each.line}" for each in result.failures[:1])
    detail = " ".join([f"{result.name}: {counts}, in {result.seconds:.1f} s.{first}", *result.warnings])
    return (
        warning("tests", detail, remedy) if remedy or result.warnings else Note(topic="tests", detail=detail)
    )
