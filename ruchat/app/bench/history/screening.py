"""Finds the commits whose tests fail on the parent and pass on the commit."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from ruchat.app.bench.history.commits import Commit, newest_ids, plain_objection, read_commit
from ruchat.app.bench.history.lab import Lab, reader
from ruchat.core.checks import CheckResult, Failure
from ruchat.core.data import Frozen
from ruchat.workspace.git.command import GitError

# The search ends after this many commits, or after running the tests of this many, for each one wanted.
READ_EACH, RUN_EACH = 100, 5
_LEAST_WANTED = 4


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
    found: list[tuple[Commit, Screening]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    shortfall: str | None = None


def passed(results: Sequence[CheckResult]) -> list[str]:
    """A check that names no tests counts as one."""
    whole = [result.name for result in results if result.status == "passed" and not result.lists_passes]
    return [*(id for result in results for id in result.passed), *whole]


def failing(ids: Collection[str], results: Sequence[CheckResult]) -> list[str]:
    """Those that failed, or that a failure kept from running."""
    failures = _failures(results)
    named = {failure.id for failure in failures}
    ran = {*passed(results), *(id for result in results for id in result.skipped)}
    blocked = any(failure.kind != "test" or failure.hides is not None for failure in failures)
    named |= {result.name for result in results if result.failures}
    return [id for id in ids if id in named or (blocked and id not in ran)]


def search(
    lab: Lab, count: int, globs: Sequence[str], cache: Path, progress: Callable[[str], None]
) -> Search:
    git, state = reader(lab.source), Search()
    ids, environment = newest_ids(git, globs), lab.fingerprint()
    scale, runs = max(count, _LEAST_WANTED), 0
    for id in ids[: READ_EACH * scale]:
        commit = read_commit(git, id)
        try:
            screening = Screening(objection=plain_objection(git, commit))
            if not screening.objection:
                screening, runs = _remembered(lab, commit, environment, cache / f"{id}.json"), runs + 1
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


def _remembered(lab: Lab, commit: Commit, environment: str, file: Path) -> Screening:
    with suppress(OSError, ValidationError):
        if (known := Screening.model_validate_json(file.read_bytes())).environment == environment:
            return known
    screening = _screen(lab, commit).model_copy(update={"environment": environment})
    file.parent.mkdir(exist_ok=True)
    file.write_text(screening.model_dump_json(indent=1), encoding="utf-8")
    return screening


def _screen(lab: Lab, commit: Commit) -> Screening:
    after = lab.run_tests(commit, commit.id)
    failures, passing = _failures(after), passed(after)
    if not passing and (broken := [result for result in after if result.status == "broken"]):
        return Screening(objection=f"its tests cannot run here: {broken[0].failures[0].summary}")
    if failures and passing:  # what failed before it is no fault of the commit's
        known = {failure.id for failure in _failures(lab.run_tests(commit, commit.parents[0]))}
        failures = [failure for failure in failures if failure.id not in known]
    if failures:
        return Screening(objection=f"its tests fail on the commit itself: {failures[0].line}")
    if not passing:
        return Screening(objection="none of its tests ran: they were skipped, or no runner was found")
    if fixed := failing(passing, lab.run_tests(commit, lab.with_tests(commit))):
        return Screening(fixed=tuple(fixed), passing=tuple(passing))
    return Screening(objection="its tests pass on the parent")


def _failures(results: Sequence[CheckResult]) -> list[Failure]:
    return [failure for result in results for failure in result.failures]
