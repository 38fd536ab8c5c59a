"""Everything that can happen in a run."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ruchat.core.chat import ChatRequest, Reply
from ruchat.core.checks import Failure, Judgement
from ruchat.core.data import Frozen
from ruchat.core.intent import Intent, Reproduction
from ruchat.core.repository import Applied, Delivery
from ruchat.core.spec import RunSpec
from ruchat.core.team import Limits, Signal
from ruchat.core.thread import Recap
from ruchat.core.work import Answer, Candidate, Dialogue, Finding, Places, Plan, Refusal, Review

Status = Literal[
    "running",
    "committed",
    "answered",
    "failed",
    "stopped",
    "killed",
    "error",
    "waiting",
    "paused",
    "interrupted",
]
Level = Literal["info", "repair", "warning", "hint"]


class BaseEvent(Frozen):
    version: Literal[1] = 1
    elapsed: float = 0.0  # the run's active seconds so far


class RunStarted(BaseEvent):
    kind: Literal["run_started"] = "run_started"
    spec: RunSpec


class StageStarted(BaseEvent):
    kind: Literal["stage_started"] = "stage_started"
    stage: str


class StageFinished(BaseEvent):
    kind: Literal["stage_finished"] = "stage_finished"
    stage: str
    signal: Signal
    matched: int | None = None  # which of the stage's patterns chose the edge


class Delegated(BaseEvent):
    """Ends a stage in place of `StageFinished`. The stage is visited again when its sub-team has ended."""

    kind: Literal["delegated"] = "delegated"
    goals: tuple[str, ...]  # all of them; empty for the goal of the run
    tree: str


class Continued(BaseEvent):
    """Ends a visit in place of `StageFinished`. The stage is visited again at once."""

    kind: Literal["continued"] = "continued"


class HandedBack(BaseEvent):
    """A sub-team's change goes to the team around it, in place of a commit."""

    kind: Literal["handed_back"] = "handed_back"


class ModelAnswered(BaseEvent):
    kind: Literal["model_answered"] = "model_answered"
    key: str  # stage, visit, lane and ordinal: critics finish in any order
    request: ChatRequest
    reply: Reply | None
    seconds: float


class WindowShrank(BaseEvent):
    """The server has less room for a model than its profile says."""

    kind: Literal["window_shrank"] = "window_shrank"
    model: str
    window: int


class ToolRan(BaseEvent):
    kind: Literal["tool_ran"] = "tool_ran"
    key: str
    tool: str
    tree: str
    arguments: dict[str, Any]
    result: Any
    seconds: float
    is_asked_for: bool = False  # by a model

    @property
    def label(self) -> str:
        about = (self.arguments.get(key) for key in ("path", "name", "symbol", "pattern", "to", "tests"))
        return " ".join([self.tool, *(str(each) for each in about if each)])

    @property
    def refusal(self) -> str:
        return (
            self.result.get("message") or ""
            if isinstance(self.result, dict) and "kind" in self.result
            else ""
        )


class Noted(BaseEvent):
    kind: Literal["noted"] = "noted"
    key: str
    level: Level
    text: str


class ApprovalAsked(BaseEvent):
    kind: Literal["approval_asked"] = "approval_asked"
    key: str
    stage: str
    tree: str
    text: str  # what the person is shown: a diff, a plan, or another stage's output
    is_diff: bool = False
    is_question: bool = False  # the Worker's, which wants words and no yes or no


class ApprovalGiven(BaseEvent):
    """A person's answer, yes or no. It holds for that question and that tree alone."""

    kind: Literal["approval_given"] = "approval_given"
    key: str
    tree: str
    approved: bool
    reason: str = ""
    by: str = ""
    question: str = ""  # the Worker's, to which `reason` is the answer


class Consulted(BaseEvent):
    """The Worker's question and its answer, once the visit in which it asked is over."""

    kind: Literal["consulted"] = "consulted"
    question: str
    answer: str


class Recapped(BaseEvent):
    kind: Literal["recapped"] = "recapped"
    recap: Recap


class Denied(BaseEvent):
    """Ends a stage in place of `StageFinished`."""

    kind: Literal["denied"] = "denied"
    reason: str


class Told(BaseEvent):
    kind: Literal["told"] = "told"
    text: str


class TargetsChosen(BaseEvent):
    kind: Literal["targets_chosen"] = "targets_chosen"
    targets: tuple[Failure, ...]
    other_failures: tuple[str, ...] = ()
    checks: tuple[str, ...]
    passing: int
    failing: int
    broken: tuple[str, ...] = ()  # why checks could not run
    log: str = ""


class Understood(BaseEvent):
    kind: Literal["understood"] = "understood"
    intent: Intent


class Reproduced(BaseEvent):
    kind: Literal["reproduced"] = "reproduced"
    reproductions: tuple[Reproduction, ...]


class TestWritten(BaseEvent):
    kind: Literal["test_written"] = "test_written"
    tree: str
    path: str
    failures: tuple[Failure, ...]


class Located(BaseEvent):
    kind: Literal["located"] = "located"
    places: Places


class Documented(BaseEvent):
    kind: Literal["documented"] = "documented"
    rules: str
    documents: str
    found: tuple[str, ...] = ()  # where the index's hits are


class Planned(BaseEvent):
    kind: Literal["planned"] = "planned"
    plan: Plan


class Proposed(BaseEvent):
    kind: Literal["proposed"] = "proposed"
    subject: str
    method: str
    outcome: Candidate | Refusal


class Conversed(BaseEvent):
    """A turn of the Worker's loop."""

    kind: Literal["conversed"] = "conversed"
    dialogue: Dialogue | None  # with only its new entries; None where it has ended
    kept: int = 0  # how many of the earlier entries come before those


class Reserved(BaseEvent):
    """Written beside the latest proposal. The Worker's next visits give these, in place of asking."""

    kind: Literal["reserved"] = "reserved"
    proposals: tuple[Proposed, ...]


class ScopeRequested(BaseEvent):
    kind: Literal["scope_requested"] = "scope_requested"
    path: str
    reason: str


class Judged(BaseEvent):
    kind: Literal["judged"] = "judged"
    judgement: Judgement
    kept: bool = False
    candidate: Candidate | None = None  # in place of the proposed one, where `setup` has added to that


class Reviewed(BaseEvent):
    kind: Literal["reviewed"] = "reviewed"
    review: Review


class Summarized(BaseEvent):
    kind: Literal["summarized"] = "summarized"
    summary: str


class Answered(BaseEvent):
    kind: Literal["answered"] = "answered"
    answer: Answer
    by: str = ""  # the name under which later stages see it


class Inspected(BaseEvent):
    kind: Literal["inspected"] = "inspected"
    tree: str
    files: tuple[str, ...]
    findings: tuple[Finding, ...]

    @classmethod
    def together(cls, reviews: "list[Inspected]") -> "Inspected | None":
        findings = tuple(dict.fromkeys(finding for each in reviews for finding in each.findings))
        return reviews[-1].model_copy(update={"findings": findings}) if reviews else None


class GaveUp(BaseEvent):
    kind: Literal["gave_up"] = "gave_up"
    reason: str


class BudgetSpent(BaseEvent):
    kind: Literal["budget_spent"] = "budget_spent"
    reason: str


class CommitRefused(BaseEvent):
    kind: Literal["commit_refused"] = "commit_refused"
    tree: str
    output: str


class Committed(BaseEvent):
    kind: Literal["committed"] = "committed"
    delivery: Delivery


class RunEnded(BaseEvent):
    kind: Literal["run_ended"] = "run_ended"
    status: Status
    reason: str | None = None
    hints: tuple[str, ...] = ()  # they lapse when it is resumed


class RunResumed(BaseEvent):
    kind: Literal["run_resumed"] = "run_resumed"
    limits: Limits | None = None  # where they were changed
    retries: int | None = None  # the attempt that only the machine had kept from landing


class CheckoutChanged(BaseEvent):
    """`apply`, or with nothing applied, `undo`, which also takes the change out of its thread."""

    kind: Literal["checkout_changed"] = "checkout_changed"
    applied: Applied | None


Event = Annotated[
    RunStarted
    | StageStarted
    | StageFinished
    | ModelAnswered
    | WindowShrank
    | ToolRan
    | Noted
    | ApprovalAsked
    | ApprovalGiven
    | Consulted
    | Recapped
    | Denied
    | Delegated
    | Continued
    | Conversed
    | HandedBack
    | TestWritten
    | Inspected
    | Told
    | Answered
    | TargetsChosen
    | Understood
    | Reproduced
    | Located
    | Documented
    | Planned
    | Proposed
    | Reserved
    | ScopeRequested
    | Judged
    | Reviewed
    | Summarized
    | GaveUp
    | BudgetSpent
    | CommitRefused
    | Committed
    | RunEnded
    | RunResumed
    | CheckoutChanged,
    Field(discriminator="kind"),
]


def as_json(run: str, seq: int, event: Event) -> dict[str, Any]:
    return {"run": run, "seq": seq, **event.model_dump(mode="json")}
