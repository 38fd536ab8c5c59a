"""Runs the agent on a repository's own commits."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ruchat.bench.harness import Bench, Progress, Request
from ruchat.bench.judge import Grade
from ruchat.bench.reference import refusals, script_of
from ruchat.bench.results import BenchReport, Trial, report_of
from ruchat.bench.screening import (
    PastCommit,
    ScratchClone,
    Screening,
    Skipped,
    failing_ids,
    lines_changed,
    passed_ids,
    search,
)
from ruchat.bench.tasks import Wording
from ruchat.bench.trial import AgentResult, run_agent
from ruchat.config.settings import cache_dir
from ruchat.core.checks import log_of
from ruchat.core.data import Frozen
from ruchat.core.text import clip, some_of
from ruchat.git.repository import Repository
from ruchat.git.view import short_hash
from ruchat.runs.history import History
from ruchat.runs.order import MAX_GOAL_CHARACTERS


class Taken(Frozen):
    task: str
    commit: str
    subject: str
    lines: int  # added and removed, outside the tests
    fixed_tests: int


class HistoryReport(BenchReport):
    commits: tuple[Taken, ...]
    skipped: tuple[Skipped, ...]
    shortfall: str | None  # why there are fewer commits than were wanted


def run_history(count: int, globs: Sequence[str], request: Request, progress: Progress) -> HistoryReport:
    source = Repository.discover(request.repo)
    out = request.out or cache_dir() / "bench/history" / f"{source.root.name}-{short_hash(source.root)}"
    bench = Bench.of(replace(request, repo=source.root), out)
    with bench.results.locked(), ScratchClone.open(source, bench.settings) as clone:
        found = search(clone, count, globs, out / "screening", progress)
        exercises = [CommitExercise(clone, *each, request.reference) for each in found.found]
        return HistoryReport(
            **dict(report_of(bench.run(exercises, progress), out)),
            commits=tuple(exercise.taken() for exercise in exercises),
            skipped=tuple(found.skipped),
            shortfall=found.shortfall,
        )


@dataclass(frozen=True)
class CommitExercise:
    clone: ScratchClone
    commit: PastCommit
    screening: Screening
    is_reference: bool

    @property
    def name(self) -> str:
        return self.commit.name

    @property
    def digest(self) -> str:
        content = self.commit.id + self.clone.settings.check_settings().model_dump_json(exclude_defaults=True)
        return hashlib.sha256(content.encode()).hexdigest()[:12]

    @property
    def wording(self) -> Wording:
        return "plain"

    def taken(self) -> Taken:
        commit = self.commit
        lines, fixed = lines_changed(self.clone.git, commit), len(self.screening.fixed)
        return Taken(task=self.name, commit=commit.id, subject=commit.subject, lines=lines, fixed_tests=fixed)

    def prepare(self) -> None:
        """The screening has run its tests already."""

    def attempt(self, trial: Trial, traces: Path, env: Mapping[str, str]) -> tuple[AgentResult, Grade]:
        clone, commit = self.clone, self.commit
        start = (
            clone.with_tests(commit)
            if trial.setup.tests == "visible"
            else clone.git.tree_of(commit.parents[0])
        )
        replies, notes = None, []
        if self.is_reference:
            script, replies = script_of(clone.git, start, commit.id), traces / "replies.json"
            replies.write_text(
                json.dumps({"Worker": script.replies(commit.subject)}, indent=1), encoding="utf-8"
            )
            notes += [f"Left out, since no tool writes such a file: {some_of(script.left_out)}"] * bool(
                script.left_out
            )
        with tempfile.TemporaryDirectory(prefix="ruchat-trial-", ignore_cleanup_errors=True) as folder:
            repo = clone.trial_repository(Path(folder, "repo"), commit, start)
            goal = commit.message[:MAX_GOAL_CHARACTERS]
            result = run_agent(repo.root, goal, trial, traces, env, replies)
            verdict = self.judge(repo, result)
            if self.is_reference:
                notes += self._hindrances(repo, result)
        return result, verdict.model_copy(update={"notes": tuple(dict.fromkeys([*notes, *verdict.notes]))})

    def judge(self, repo: Repository, result: AgentResult) -> Grade:
        if result.commit is None:
            return Grade(outcome="no-commit", notes=(clip(result.reason or result.status, 400),))
        tree = self.clone.for_judging(self.commit, repo, repo.git.tree_of(result.commit))
        results = self.clone.run_tests(self.commit, tree)
        missed = {
            *failing_ids(self.screening.passing, results),
            *set(self.screening.fixed) - set(passed_ids(results)),
        }
        if missed:
            note = f"Tests that pass on the true commit do not: {some_of(sorted(missed))}"
            return Grade(outcome="wrong-commit", output=log_of(results), notes=(note,))
        return Grade(outcome="solved", output=log_of(results))

    def _hindrances(self, repo: Repository, result: AgentResult) -> Iterator[str]:
        if result.run:
            with History.open(repo.root) as history:
                yield from refusals(history.record(result.run).events)
        if result.commit and (
            paths := self.clone.worktree.repository.changed_files(
                repo.git.tree_of(result.commit), self.commit.id
            )
        ):
            yield f"The delivered tree differs from the true one in {some_of(paths)}"
