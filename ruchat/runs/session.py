"""Starting runs, and going on with them."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruchat.agent.recorder import Observer, Recorder
from ruchat.agent.step import Debugger
from ruchat.config.files import given, merge, validate
from ruchat.config.layers import load_settings
from ruchat.core.context import Context
from ruchat.core.errors import UsageError
from ruchat.core.events import ApprovalGiven, Event, Noted, RunResumed, RunStarted
from ruchat.core.fold import advance
from ruchat.core.result import FINISHED, Result
from ruchat.core.team import END, Limits
from ruchat.runs.claims import Claim
from ruchat.runs.driver import Driver
from ruchat.runs.history import History
from ruchat.runs.mailbox import Mailbox
from ruchat.runs.order import Order, checked_goal
from ruchat.runs.preparation import prepare


@dataclass(frozen=True)
class Decision:
    approved: bool
    reason: str = ""
    tree: str = ""  # what the person saw, or the start of its id
    stage: str = ""


@dataclass(frozen=True)
class Resumption:
    repo: Path
    run: str
    limits: Mapping[str, Any] = field(default_factory=dict)
    decision: Decision | None = None
    detach: bool = False


async def run(order: Order, observer: Observer | None = None, debugger: Debugger | None = None) -> Result:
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
        return await driver.work(prepared.model, opening, debugger)


async def resume(
    asked: Resumption, observer: Observer | None = None, debugger: Debugger | None = None
) -> Result:
    """No recorded model call is repeated. A run with nothing left to do only gives its result."""
    async with AsyncExitStack() as stack:
        history = stack.enter_context(History.open(asked.repo))
        run_id = history.journal.resolve(asked.run)
        claim = stack.enter_context(Claim(history.repository.state_dir, run_id))
        context = history.recorded(run_id)
        answer = [_answer(history, context, asked.decision, claim.holder.user)] if asked.decision else []
        resumed = RunResumed(limits=_raised(context, asked.limits))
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
        return await driver.work(await driver.connect(stack, may_be_away=bool(answer)), opening, debugger)


def _raised(context: Context, wanted: Mapping[str, Any]) -> Limits | None:
    changes = given(validate(wanted, Limits, "Options"))
    return Limits.model_validate(merge(context.root.spec.limits.model_dump(), changes)) if changes else None


def _answer(history: History, context: Context, decision: Decision, user: str) -> ApprovalGiven:
    run_id, question = context.spec.id, context.question
    if question is None or context.status in ("stopped", "killed"):
        answers = [each for each in history.record(run_id).events if isinstance(each, ApprovalGiven)]
        said = "".join(
            f": {each.by} has already {'approved' if each.approved else 'denied'} it" for each in answers[-1:]
        )
        raise UsageError(
            f"Run {run_id} waits for no approval{said}.", f"`ruchat runs show {run_id}` shows where it is."
        )
    if not question.tree.startswith(decision.tree) or decision.stage not in ("", question.stage):
        raise UsageError(
            f"Run {run_id} now asks about something else:"
            f" the tree {question.tree[:10]}, at {question.stage}.",
            f"Read it with `ruchat runs show {run_id}`.",
        )
    reason = checked_goal(decision.reason, required=False)
    return ApprovalGiven(
        key=question.key, tree=question.tree, approved=decision.approved, reason=reason, by=user
    )
