"""Reading a repository's runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ruchat.core.context import Context, fold
from ruchat.core.errors import UsageError
from ruchat.core.events import Event, RunStarted
from ruchat.core.result import Result, result_of
from ruchat.store.claims import is_claimed
from ruchat.store.journal import Journal, Listed
from ruchat.workspace.git.repository import Repository


@dataclass(frozen=True)
class History:
    repository: Repository
    journal: Journal

    @classmethod
    @contextmanager
    def open(cls, repo: Path) -> Iterator["History"]:
        repository = Repository.discover(repo)
        with Journal.open(repository.state_dir) as journal:
            yield cls(repository, journal)

    def newest(self, count: int) -> list[Listed]:
        return [
            replace(entry, result=self._as_it_stands(entry.result)) for entry in self.journal.newest(count)
        ]

    def events(self, reference: str) -> list[Event]:
        return self.journal.events(self.journal.resolve(reference))

    def recorded(self, reference: str) -> Context:
        match self.events(reference):
            case [RunStarted(spec=spec), *rest]:
                return fold(spec, rest)
        raise UsageError(f"The record of run {reference} has lost its first event.", "Start a new run.")

    def result(self, reference: str) -> Result:
        return self._as_it_stands(result_of(self.recorded(reference)))

    def diff(self, reference: str) -> str:
        """What was committed; else the best candidate that passed; else the last one that was tried."""
        context = self.recorded(reference)
        if context.delivery and self.repository.git.resolve(commit := context.delivery.commit):
            return self.repository.diff(f"{commit}^", commit)
        candidates = (attempt.candidate for attempt in (context.best, *reversed(context.attempts)) if attempt)
        return next((candidate.diff for candidate in candidates if candidate), "")

    def _as_it_stands(self, result: Result) -> Result:
        if (
            result.status == "running"
            and result.run
            and not is_claimed(self.repository.state_dir, result.run)
        ):
            return result.model_copy(update={"status": "interrupted", "reason": "Its process is gone."})
        return result
