"""What the stages produce: a survey, a plan, a dialogue, candidates or refusals, and reviews."""

from typing import Literal

from pydantic import Field, PositiveInt

from ruchat.core.chat import Message
from ruchat.core.checks import Failure, Judgement
from ruchat.core.data import Frozen, Strict
from ruchat.core.intent import Intent
from ruchat.core.symbols import Suspect, Symbol

RefusalKind = Literal[
    "no_edit",  # the reply holds no edit in any form
    "cut_off",  # the reply hit the length limit, or a block has no end
    "no_match",  # the quoted text is not in the file, or a new file exists already
    "ambiguous",  # the text, the definition or the path fits more than one place
    "out_of_scope",  # the file is outside --file, or outside a plan that binds
    "forbidden",  # the path is one that no model may touch
    "too_large",
    "unencodable",  # the file is binary, or its encoding cannot hold the new text
    "syntax",  # a new error, in source code or in a data file
    "elided",  # a remark such as "rest unchanged" stands where code went missing
    "unchanged",
    "cosmetic",  # only comments or white space change, which the goal did not ask for
    "weakens_tests",  # or the runner's configuration
    "repeated",  # the same change was already tried in this run
    "undefined",  # something uses a name or a module that is gone, or that nothing defines
    "exhausted",  # a method has nothing more to try
]

MECHANICAL = "mechanical"  # the method of an attempt that asks no model
DELEGATED = "sub-team"  # the method of one that a sub-team made
DRAFTED = "draft"  # the method of one that the Worker made with its tools
ALREADY_TRIED = "That change was already tried. "
NOTHING_TO_DO = "The checks already pass, so there is nothing to do."


class Refusal(Frozen):
    kind: RefusalKind
    message: str  # written for the model: what was wrong, with the real nearby text


class PatchLimits(Strict):
    files: PositiveInt = 12
    """Files in one change."""
    changed_bytes: PositiveInt = 64_000
    """Bytes in its changed lines."""


class Scope(Frozen):
    """What the plan and the goal permit."""

    files: tuple[str, ...]  # may name files that do not exist yet
    focus: Symbol | None = None  # where a reply that names no file belongs
    goal: str = ""  # decides whether removals, cosmetic changes and changes to tests were asked for
    intent: Intent | None = None  # and so does this
    limits: PatchLimits = PatchLimits()
    start: str = ""  # the folder that the user was in
    is_open: bool = False  # `files` is only advice, so any other file may change too


class Places(Frozen):
    """Where the evidence points."""

    suspects: tuple[Suspect, ...] = ()
    missing: tuple[Symbol, ...] = ()  # definitions that are wanted and do not exist
    named_files: tuple[str, ...] = ()  # by the goal
    new_files: tuple[str, ...] = ()
    reshaped: tuple[Symbol, ...] = ()  # a definition whose signature the goal changes, then its callers
    mechanical_files: tuple[str, ...] = ()  # what a change that needs no model would touch


class PlanStep(Frozen):
    file: str
    symbol: Symbol | None = None
    action: str = ""
    changes_signature: bool = False
    follows: str = ""  # the name of the function whose new signature its calls must follow

    @property
    def label(self) -> str:
        return self.symbol.label if self.symbol else self.file


class Plan(Frozen):
    steps: tuple[PlanStep, ...]
    files: tuple[str, ...]  # the patch scope
    summary: str = ""
    # What the Architect was shown, and the files in it. The Worker begins alike, for the server's cache.
    opening: str = Field(default="", exclude_if=lambda text: not text)
    shown: tuple[str, ...] = Field(default=(), exclude_if=lambda paths: not paths)

    @property
    def label(self) -> str:
        return ", ".join(step.label for step in self.steps)

    @property
    def text(self) -> str:
        steps = [
            f"{n}. {step.label}{f': {step.action}' * bool(step.action)}"
            for n, step in enumerate(self.steps, 1)
        ]
        return "\n".join(filter(None, [self.summary, *steps, f"May change: {', '.join(self.files)}"])) + "\n"


class Candidate(Frozen):
    tree: str
    diff: str  # from the tree that the run started on
    files: tuple[str, ...]
    symbols: tuple[str, ...] = ()  # labels of the definitions that this attempt changed
    altered_tests: tuple[str, ...] = ()
    changed_tests: tuple[str, ...] = ()  # ids of those that now expect something else, or are gone
    remarks: tuple[str, ...] = ()  # what is suspicious, though it may be right

    def built_on(self, base: "Candidate") -> "Candidate":
        keys = ("symbols", "altered_tests", "changed_tests", "remarks")
        return self.model_copy(
            update={key: tuple(dict.fromkeys(getattr(base, key) + getattr(self, key))) for key in keys}
        )


class Review(Frozen):
    critic: str
    verdict: Literal["approve", "reject", "unreadable"]
    reason: str = ""


class Finding(Frozen):
    """Of a review. The line is one of the changed file."""

    critic: str
    file: str
    line: int
    reason: str
    blocking: bool

    @property
    def text(self) -> str:
        return f"{self.file}:{self.line}: {'blocking, ' * self.blocking}{self.critic}: {self.reason}"


class Answer(Frozen):
    """To a question."""

    text: str
    is_json: bool = False
    citations: tuple[str, ...] = ()  # each exists
    sources: tuple[str, ...] = ()  # the passages that the model was shown


class Attempt(Frozen):
    """One answer of the Worker, and everything that was then said about it."""

    round: int
    subject: str  # the label of the plan that it follows
    method: str
    outcome: Candidate | Refusal
    judgement: Judgement | None = None
    kept: bool = False  # partial progress that later attempts build on
    reviews: tuple[Review, ...] = ()
    findings: tuple[Finding, ...] = ()
    hook_output: str | None = None  # set when git refused to commit it
    denial: str | None = None  # set when a person turned it down
    is_retried: bool = False  # an earlier one, taken up again by a resume

    @property
    def candidate(self) -> Candidate | None:
        return self.outcome if isinstance(self.outcome, Candidate) else None

    @property
    def passed(self) -> bool:
        return self.judgement is not None and self.judgement.passed

    @property
    def failures(self) -> tuple[Failure, ...]:
        failures = (*self.judgement.regressed, *self.judgement.remaining) if self.judgement else ()
        return tuple(dict.fromkeys(failures))

    @property
    def objections(self) -> tuple[str, ...]:
        said = (f"{review.critic}: {review.reason}" for review in self.reviews if review.verdict != "approve")
        return (*said, *(finding.text for finding in self.findings))

    @property
    def complaint(self) -> str:
        """Why this attempt did not end the run; empty when nothing speaks against it."""
        if isinstance(self.outcome, Refusal):
            return self.outcome.message
        if self.denial is not None:
            return f"The user turned it down. {self.denial}".strip()
        if self.hook_output is not None:
            return f"git refused the commit:\n{self.hook_output}"
        failures = [failure.line for failure in self.failures[:3]]
        return "\n".join(failures or (*self.objections, *filter(None, [self.doubt])))

    @property
    def doubt(self) -> str:
        return self.judgement.doubt if self.judgement else ""

    @property
    def behaviour(self) -> str:
        return self.judgement.behaviour if self.judgement else ""

    @property
    def is_proven(self) -> bool:
        judgement = self.judgement
        return judgement is not None and judgement.evidence == "fixed" and not judgement.misses_the_report


class DialogueEntry(Frozen):
    message: Message
    # Of a tool's result:
    call: str = ""  # a digest of the call and the draft that it was made on
    draft: str = ""  # the tree after it


class Dialogue(Frozen):
    draft: str  # a git tree
    entries: tuple[DialogueEntry, ...] = ()
    round: int = 1  # in which it began
    submitted: str = ""  # the draft that last went to the checks
    summary: str = ""  # what the Worker last said of it
    stands_by: int | None = None  # the attempt that it kept to, against an objection
    heard: int = 0  # how many of the run's attempts it has been told about
    idle: int = 0  # turns in a row that brought nothing new
    window: int = 0  # less than the model's, once the server has found a prompt too long
    digest: str = ""  # what is left of the turns that were folded away
    edited: tuple[str, ...] = ()  # the files that its tools have changed
    has_calls: bool = False

    @property
    def has_edits(self) -> bool:
        return bool(self.edited)
