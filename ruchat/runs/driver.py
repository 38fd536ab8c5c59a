"""Claiming a run and driving it until it halts. As a program, it is the process of a background run."""

import asyncio
import json
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruchat.agent.recorder import Observer, Recorder
from ruchat.agent.runner import drive
from ruchat.agent.stages.registry import stages_with
from ruchat.agent.step import World
from ruchat.agent.tools.tool import Workbench
from ruchat.config.files import given, merge, validate
from ruchat.config.layers import load_settings
from ruchat.config.settings import Settings, cache_dir
from ruchat.core.chat import ChatModel
from ruchat.core.context import Context
from ruchat.core.errors import (
    BackendError,
    ForbiddenPathError,
    RuchatError,
    ServerDownError,
    UsageError,
    warnings_to,
)
from ruchat.core.events import ApprovalGiven, Event, Noted, RunEnded, RunResumed, RunStarted
from ruchat.core.fold import advance
from ruchat.core.result import FINISHED, Result, result_of
from ruchat.core.retrieval import Library
from ruchat.core.spec import RunSpec
from ruchat.core.team import END, Limits
from ruchat.git.worktree import Worktree
from ruchat.models.scripted import ScriptedModel
from ruchat.runs.claims import Claim
from ruchat.runs.control import hand_over
from ruchat.runs.history import History
from ruchat.runs.mailbox import Mailbox
from ruchat.runs.order import Decision, Order, Resumption, checked_goal
from ruchat.runs.preparation import prepare
from ruchat.teams.plugins import load_extensions, load_runners


async def start(order: Order, observer: Observer) -> Result:
    async with AsyncExitStack() as stack:
        history = stack.enter_context(History.open(Path(order.repo)))
        prepared = await prepare(order, history, stack)
        spec = prepared.spec
        claim = stack.enter_context(Claim(history.repository.state_dir, spec.id))
        driver = Driver(history, prepared.settings, Recorder(history.journal, Context.start(spec), observer))
        warnings = [Noted(key=text, level="warning", text=text) for text in spec.snapshot.warnings]
        opening: tuple[Event, ...] = (RunStarted(spec=spec), *warnings)
        if order.detach:
            return driver.detach(claim, opening, order.settings)
        return await driver.work(prepared.model, opening)


async def resume(asked: Resumption, observer: Observer) -> Result:
    """No recorded model call is repeated. A run with nothing left to do only gives its result."""
    async with AsyncExitStack() as stack:
        history = stack.enter_context(History.open(asked.repo))
        run_id = history.journal.resolve(asked.run)
        claim = stack.enter_context(Claim(history.repository.state_dir, run_id))
        context = history.recorded(run_id)
        answer = [_answer(history, context, asked.decision, claim.holder.user)] if asked.decision else []
        held = context.held_up if context.status == "failed" else None
        retries = context.attempts.index(held) if held else None
        resumed = RunResumed(limits=_raised(context, asked.limits), retries=retries)
        settings = load_settings(history.repository.root, context.spec.profile)
        driver = Driver(history, settings, Recorder(history.journal, context, observer))
        if context.status in FINISHED and (
            context.delivery or advance(context, resumed).position.stage == END
        ):
            return driver.finish()
        Mailbox(history.database, run_id).take_over()
        opening: tuple[Event, ...] = (*answer, resumed)
        if asked.detach:
            return driver.detach(claim, opening, {})
        return await driver.work(await driver.connect(stack, may_be_away=bool(answer or held)), opening)


def _raised(context: Context, wanted: Mapping[str, Any]) -> Limits | None:
    changes = given(validate(wanted, Limits, "Options"))
    return Limits.model_validate(merge(context.root.spec.limits.model_dump(), changes)) if changes else None


def _answer(history: History, context: Context, decision: Decision, user: str) -> ApprovalGiven:
    run_id, question = context.spec.id, context.question
    if question is None or context.status in ("stopped", "killed"):
        answers = [each for each in history.record(run_id).events if isinstance(each, ApprovalGiven)]
        said = "".join(f": {each.by} has already {_verb(each)} it" for each in answers[-1:])
        raise UsageError(
            f"Run {run_id} waits for no {'answer' if decision.is_reply else 'approval'}{said}.",
            f"`ruchat runs show {run_id}` shows where it is.",
        )
    if question.is_question and not decision.is_reply:
        raise UsageError(
            f"Run {run_id} waits for an answer, not for a yes or no: {question.text}",
            f"Give it with `ruchat runs answer {run_id} TEXT`.",
        )
    if decision.is_reply and not question.is_question:
        raise UsageError(
            f"Run {run_id} waits for an approval, not for an answer.",
            f"`ruchat runs approve {run_id}` gives it, and `ruchat runs deny {run_id}` refuses.",
        )
    if not question.tree.startswith(decision.tree) or decision.stage not in ("", question.stage):
        raise UsageError(
            f"Run {run_id} now asks about something else:"
            f" the tree {question.tree[:10]}, at {question.stage}.",
            f"Read it with `ruchat runs show {run_id}`.",
        )
    reason = checked_goal(decision.reason, required=False)
    return ApprovalGiven(
        key=question.key,
        tree=question.tree,
        approved=decision.approved,
        reason=reason,
        by=user,
        question=question.text * question.is_question,
    )


def _verb(given: ApprovalGiven) -> str:
    return "answered" if given.question else "approved" if given.approved else "denied"


@contextmanager
def workbench(history: History, settings: Settings, spec: RunSpec) -> Iterator[Workbench]:
    def library() -> Library:
        from ruchat.retrieval.library import RepositoryLibrary

        is_scripted = spec.replies is not None
        return RepositoryLibrary(history.repository, history.database, settings, is_offline=is_scripted)

    with Worktree.acquire(history.repository, cache_dir()) as worktree:
        runners = load_runners(settings)
        yield Workbench(spec, history.repository, worktree, settings, cache_dir(), library, runners)


@dataclass(frozen=True)
class Driver:
    history: History
    settings: Settings
    recorder: Recorder
    _warnings: list[str] = field(default_factory=list)

    async def connect(self, stack: AsyncExitStack, *, may_be_away: bool = False) -> ChatModel:
        """To the models that the run began with. An approved commit may well need none of them."""
        context = self.recorder.context
        if context.spec.replies is not None:
            return ScriptedModel(context.spec.replies, context.answers)
        from ruchat.models.connect import connect

        model = (await stack.enter_async_context(connect(self.settings))).model
        try:
            for name in context.root.spec.models:
                await model.prepare(name)
        except ServerDownError as error:
            if not may_be_away:
                raise BackendError(error.cause, error.remedy) from error
        return model

    async def work(self, model: ChatModel, opening: Sequence[Event]) -> Result:
        spec, extensions = self.recorder.context.root.spec, load_extensions(self.settings)
        stages = stages_with(extensions.stages)
        for key, node in (each for team in spec.team.family() for each in team.nodes()):
            if node.kind not in stages:
                raise UsageError(f"{key} needs a plugin with the kind {node.kind!r}.", "Enable it again.")
        self.recorder.observer.on_start(self.recorder.context)
        self.recorder.hooks = list(extensions.hooks)
        with workbench(self.history, self.settings, spec) as bench:
            bench.prepare(spec.snapshot.tree, read_only=True)
            for path in spec.files:
                try:
                    bench.worktree.read(path)
                except ForbiddenPathError as error:
                    raise UsageError(f"--file: {error.cause}", "Name another file.") from error
            self._open(opening)
            world = World(model, bench, tuple(extensions.tools.values()))
            with warnings_to(self._warnings.append):
                await drive(self.recorder, stages, world, self._between_stages)
        return self.finish()

    def finish(self) -> Result:
        """What follows the run's last stage. Doing it twice changes nothing."""
        context = self.recorder.context
        if context.status in FINISHED:
            Mailbox(self.history.database, context.spec.id).fail_unread("The run ended before it read this.")
        if context.spec.apply and context.delivery and "apply" not in context.effects:
            self._apply()
        return result_of(self.recorder.context)

    def detach(self, claim: Claim, opening: Sequence[Event], flags: Mapping[str, Any]) -> Result:
        repository, run = self.history.repository, self.recorder.context.spec.id
        self._open(opening)
        child = hand_over(repository, claim, "ruchat.runs.driver", [run], json.dumps(dict(flags)), run)
        assert child.stdin
        child.stdin.close()
        return result_of(self.recorder.context)

    def _between_stages(self, recorder: Recorder) -> None:
        while self._warnings:
            if (text := self._warnings.pop(0)) not in recorder.context.warnings:
                recorder.record(Noted(key=text, level="warning", text=text))
        Mailbox(self.history.database, recorder.context.spec.id).deliver(recorder)

    def _open(self, opening: Sequence[Event]) -> None:
        context = self.recorder.context
        self.history.repository.keep(context.spec.id, context.spec.snapshot.tree, context.tree)
        self.recorder.record(*opening)

    def _apply(self) -> None:
        from ruchat.runs.apply import apply_run

        spec, branch = self.recorder.context.spec, self.history.repository.branch()
        try:
            if spec.apply_on not in ("", branch):
                raise UsageError(
                    f"It was meant for {spec.apply_on}, and you have checked out {branch} since.",
                    f"It stays on its own branch; `ruchat apply {spec.id}` brings it to where you are.",
                )
            apply_run(self.history, self.recorder)
            note = Noted(key="apply", level="info", text="The change is in your checkout.")
        except RuchatError as error:
            note = Noted(key="apply", level="warning", text=f"The change was not applied. {error}")
        self.recorder.record_if_possible(note)


async def main(run: str, descriptor: int) -> None:
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    async with AsyncExitStack() as stack:
        history = stack.enter_context(History.open(Path()))
        stack.enter_context(Claim(history.repository.state_dir, run, descriptor))
        recorder = Recorder(history.journal, history.recorded(run))
        try:
            settings = load_settings(Path(), recorder.context.spec.profile, json.load(sys.stdin))
            driver = Driver(history, settings, recorder)
            await driver.work(await driver.connect(stack), ())
        except RuchatError as error:
            is_away = isinstance(error, BackendError)
            recorder.record(RunEnded(status="interrupted" if is_away else "error", reason=str(error)))


if __name__ == "__main__":
    with suppress(asyncio.CancelledError):
        asyncio.run(main(sys.argv[1], int(sys.argv[2])))
