"""The state that all stages share: an immutable fold of a run's events."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ruchat.core import events as e
from ruchat.core.chat import ChatRequest, Message
from ruchat.core.checks import GOAL, Failure
from ruchat.core.intent import Intent, Reproduction
from ruchat.core.repository import Applied, Delivery
from ruchat.core.spec import RunSpec
from ruchat.core.team import END, Edge, Limits, Node, Usage
from ruchat.core.thread import Recap
from ruchat.core.work import (
    ALREADY_TRIED,
    DRAFTED,
    MECHANICAL,
    Answer,
    Attempt,
    Candidate,
    Dialogue,
    Finding,
    Places,
    Plan,
)

MAX_WINDINGS_UP = 3

Effect = e.ModelAnswered | e.ToolRan | e.Noted | e.ApprovalAsked | e.ApprovalGiven

MAX_GUIDANCE = 8


@dataclass(frozen=True)
class Position:
    stage: str
    visit: int = 1  # counts every stage that the run has entered
    taken: Mapping[str, int] = field(default_factory=dict)

    @property
    def round(self) -> int:
        return self.taken.get("rounds", 0) + 1

    @property
    def attempt(self) -> int:
        return self.taken.get("attempts", 0) + 1

    def jump(self, stage: str) -> "Position":
        return replace(self, stage=stage, visit=self.visit + 1)

    def next_round(self, stage: str) -> "Position":
        return replace(self.jump(stage), taken={**self.taken, "attempts": 0, "rounds": self.round})

    def wind_up(self, last: str | None) -> "Position":
        """After a spent budget. The last stage may send the run on and so get it back, but not for ever."""
        count = self.taken.get("budgets", 0)
        is_over = last is None or self.stage == last or count >= MAX_WINDINGS_UP
        moved = self.jump(END if is_over else last or END)
        return replace(moved, taken={**self.taken, "budgets": count + 1})

    def follow(self, edge: Edge, limits: Limits) -> "Position":
        if edge.max is None:
            return self.jump(edge.to)
        counter = (
            edge.max
            if isinstance(edge.max, str)
            else f"{self.stage} to {edge.to} or {edge.spent}, {edge.max}"
        )
        count = self.taken.get(counter, 0)
        if count >= _allowance(edge, limits):
            return self.jump(edge.spent)
        return replace(self.jump(edge.to), taken={**self.taken, "attempts": 0, counter: count + 1})

    def is_out_of_rounds(self, edge: Edge, limits: Limits) -> bool:
        return edge.max == "rounds" and self.round >= limits.rounds


def _allowance(edge: Edge, limits: Limits) -> int:
    # The first attempt and the first round are reached without taking the edge.
    if edge.max == "attempts":
        return limits.attempts - 1
    if edge.max == "rounds":
        return limits.rounds - 1
    return edge.max or 0


@dataclass(frozen=True)
class Hold:
    """Where a limit turned the run aside, and where it goes on if that limit is raised."""

    position: Position
    effects: Mapping[str, Effect]
    edge: Edge | None = None  # the one that it could not take
    within: "Context | None" = None  # the sub-team's end, where the limit was met there


@dataclass(frozen=True)
class Context:
    spec: RunSpec
    position: Position
    tree: str  # the starting tree plus any progress that was kept; every candidate starts from it
    status: e.Status = "running"
    reason: str | None = None
    targets: tuple[Failure, ...] | None = None  # None until the baseline has run
    other_failures: tuple[str, ...] = ()  # some that the goal does not seem to be about
    intent: Intent | None = None
    reproductions: tuple[Reproduction, ...] = ()
    places: Places | None = None
    rules: str = ""
    documents: str = ""
    plan: Plan | None = None
    scope_request: e.ScopeRequested | None = None
    attempts: tuple[Attempt, ...] = ()
    summary: str = ""
    summarized: int = 0  # how many attempts the summary covers
    delivery: Delivery | None = None
    applied: Applied | None = None
    is_undone: bool = False
    warnings: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()  # hints about how it ended
    usage: Usage = field(default_factory=Usage)
    answers: Mapping[str, int] = field(default_factory=dict)  # by role
    windows: Mapping[str, int] = field(default_factory=dict)  # by model, where they have shrunk
    budget_spent: bool = False
    hold: Hold | None = None
    effects: Mapping[str, Effect] = field(default_factory=dict)  # of the stage in progress
    guidance: tuple[str, ...] = ()  # what the user has said since the start
    consultations: tuple[tuple[str, str], ...] = ()  # the Worker's questions, with their answers
    recap: Recap | None = None  # of the thread, in a follow-up
    planner: str | None = None  # the stage that made the plan
    answer: Answer | None = None
    baseline_log: str = ""
    notes: Mapping[str, str] = field(default_factory=dict)  # the latest answer of each stage
    inspections: Mapping[str, e.Inspected] = field(default_factory=dict)  # the latest of each stage
    test_tree: str | None = None  # the starting tree with the Tester's test
    finished: e.StageFinished | None = None  # the latest
    parent: "Context | None" = None  # in a sub-team: the team around it, as it was left
    returned: tuple["Context", ...] = ()  # the ends of the sub-teams that the present stage has run
    agenda: tuple[str, ...] = ()  # their goals
    reserve: tuple[e.Proposed, ...] = ()  # for the present tree, plan and guidance
    dialogue: Dialogue | None = None
    turns: int = 0  # of the Worker, in all of its dialogues
    handed_back: bool = False
    branch: str | None = None  # of a parallel stage; only that branch's view has it

    @classmethod
    def start(cls, spec: RunSpec) -> "Context":
        given = spec.imputations
        position = Position(spec.team.start)
        tree = spec.predecessor.tree if spec.predecessor else spec.snapshot.tree
        return cls(spec, position, tree, summary=given.history, documents=given.documents)

    @property
    def goal(self) -> str:
        return "\n".join([self.spec.goal, *self.guidance[-MAX_GUIDANCE:]])

    @property
    def goal_in_english(self) -> str:
        """As a weak model has translated it; else as it is."""
        if not (self.intent and self.intent.is_translation):
            return self.goal
        return "\n".join([self.intent.in_english, *self.guidance[-MAX_GUIDANCE:]])

    @property
    def mandate(self) -> str:
        """The user's own words. They alone can permit a removal or a change to tests."""
        return "\n".join([self.spec.mandate or self.spec.goal, *self.guidance[-MAX_GUIDANCE:]])

    @property
    def referent(self) -> str:
        """What the goal of a follow-up is about, where it does not say. A part of a goal says."""
        before = self.spec.predecessor
        if self.recap:
            return self.recap.referent if self.spec.goal == self.root.spec.goal else ""
        names = (f"`{label.rpartition(':')[2]}`" for label in before.symbols) if before else ()
        return " ".join([*before.files, *names]) if before else ""

    @property
    def root(self) -> "Context":
        return self.parent.root if self.parent else self

    @property
    def node(self) -> Node:
        node = self.spec.team.stages[self.position.stage]
        return node.branches[self.branch] if self.branch else node

    @property
    def name(self) -> str:
        """Of the present stage, or its branch."""
        return self.branch or self.position.stage

    @property
    def base_tree(self) -> str:
        """What the checks of a candidate are compared with."""
        return self.test_tree or self.spec.snapshot.tree

    @property
    def inspected(self) -> e.Inspected | None:
        return e.Inspected.together(list(self.inspections.values()))

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.inspected.findings if self.inspected else ()

    @property
    def is_mid_stage(self) -> bool:
        return any(not isinstance(each, e.Noted) for each in self.effects.values())

    @property
    def is_drafting(self) -> bool:
        """Whether the Worker has a draft of its own making, so that nobody need plan for it again."""
        return self.dialogue is not None and self.dialogue.has_edits

    @property
    def has_unchecked_draft(self) -> bool:
        return self.dialogue is not None and self.dialogue.draft not in (self.tree, self.dialogue.submitted)

    @property
    def is_checking_a_draft(self) -> bool:
        """Whether this stage only takes a draft to its verdict, which no spent budget prevents."""
        if self.node.kind == "worker":
            return self.budget_spent and self.has_unchecked_draft
        latest = self.latest if self.node.kind == "checks" else None
        return latest is not None and latest.method == DRAFTED and latest.judgement is None

    @property
    def question(self) -> e.ApprovalAsked | None:
        """What a person has been asked, and has not answered."""
        return next((each for each in self.effects.values() if isinstance(each, e.ApprovalAsked)), None)

    @property
    def repeats(self) -> int:
        """How many of the latest attempts, in a row, ended just as an earlier one of their kind did."""
        if self.latest and self.latest.is_retried and not self.latest.complaint:
            return 0
        ends = [(each.subject, each.method, each.complaint) for each in self.since_progress if each.complaint]
        fresh = (
            count for count, end in enumerate(reversed(ends)) if ends.index(end) == len(ends) - count - 1
        )
        return next(fresh, 0)

    @property
    def latest(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def progress(self) -> Attempt | None:
        """The attempt that made the current tree."""
        return next((attempt for attempt in reversed(self.attempts) if attempt.kept), None)

    @property
    def since_progress(self) -> tuple[Attempt, ...]:
        """The attempts that started from the current tree."""
        kept = [number for number, attempt in enumerate(self.attempts, start=1) if attempt.kept]
        return self.attempts[max(kept, default=0) :]

    @property
    def open_failures(self) -> tuple[Failure, ...]:
        """The targets that still fail on the current tree; with none, the report's own calls that do."""
        calls = tuple(each.failure for each in self.reproductions if each.snippet and each.is_conclusive)
        return self.progress.failures if self.progress else self.targets or calls

    @property
    def is_bug_report(self) -> bool:
        return self.intent is not None and self.intent.kind == "fix"

    def votes_for(self, attempt: Attempt) -> int:
        """How many of the candidates that passed behave as it does."""
        alike = (each for each in self.attempts if each.passed and each.behaviour == attempt.behaviour)
        return len(list(alike)) if attempt.behaviour else 1

    @property
    def best(self) -> Attempt | None:
        """Of those that passed: the Worker's choice, the best proven, least contested, most agreed on."""

        number = self.dialogue.stands_by if self.dialogue else None
        chosen = None if number is None else self.attempts[number]

        def merit(attempt: Attempt) -> tuple[int, ...]:
            is_free = attempt.hook_output is None, not self.blockers(attempt)
            trust = attempt.is_proven, not attempt.doubt, -len(attempt.objections), self.votes_for(attempt)
            # A later one has heard the objections. Where nobody spoke, it is only a less likely sample.
            order = 0 if attempt.objections or attempt.method == DRAFTED else -self.attempts.index(attempt)
            return *is_free, attempt is chosen, *trust, order

        standing = (
            attempt for attempt in reversed(self.attempts) if attempt.passed and attempt.denial is None
        )
        return max(standing, key=merit, default=None)

    @property
    def is_guesswork(self) -> bool:
        """Whether a weak model's best candidate needs a second one to confirm it, and has none."""
        best = self.best
        if best is None or best.is_proven or self.spec.actors["Worker"].profile.technique.trusted_critic:
            return False
        has_rivals = sum(each.passed and bool(each.behaviour) for each in self.attempts) > 1
        is_repeated = any(each.complaint == ALREADY_TRIED + best.complaint for each in self.attempts)
        is_contested = has_rivals or best.doubt or self.lacks_proof(best)
        return bool(is_contested) and self.votes_for(best) == 1 and not is_repeated

    def lacks_proof(self, attempt: Attempt) -> bool:
        """Whether it answers a bug report, and the checks ran but show nothing."""
        is_unshown = attempt.judgement is not None and attempt.judgement.evidence == "unbroken"
        return self.is_bug_report and is_unshown and attempt.method != MECHANICAL

    @property
    def held_up(self) -> Attempt | None:
        """The attempt that may land once the user has mended a hook, or installed a package."""
        if best := self.best:
            return best if best.hook_output is not None else None
        return next(
            (each for each in reversed(self.attempts) if each.judgement and each.judgement.missing), None
        )

    @property
    def off_the_goal(self) -> Attempt | None:
        """The first that broke no check, and was only found not to do what the goal asks."""
        return next((each for each in self.attempts if {f.id for f in each.failures} == {GOAL}), None)

    @property
    def kept_candidate(self) -> Candidate | None:
        """The best that the run has to show, whether or not it passed."""
        newest = sorted(self.attempts, key=lambda each: each.kept)[::-1]
        attempts = (self.best, self.held_up, self.off_the_goal, *newest)
        return next((each.candidate for each in attempts if each and each.candidate), None)

    def news_in(self, request: ChatRequest) -> tuple[Message, ...]:
        """Its messages, without those that the Worker's dialogue has had already."""
        known = tuple(each.message for each in self.dialogue.entries) if self.dialogue else ()
        return request.messages[len(known) :] if request.messages[: len(known)] == known else request.messages

    def blockers(self, attempt: Attempt) -> list[str]:
        """The critics that keep it from landing. An advisory one does so only for a bug fix with no proof."""
        approving = {review.critic for review in attempt.reviews if review.verdict == "approve"}
        critics = self.spec.team.critics
        silent = [name for name, critic in critics.items() if critic.blocking and name not in approving]
        faulting = [each.critic for each in attempt.findings if each.blocking]
        if self.is_bug_report and not attempt.is_proven and self.spec.replies is None:
            trusted = [
                name
                for number, name in enumerate(critics)
                if self.spec.actors[f"Critic_{number}"].profile.technique.trusted_critic
            ]
            faulting += [r.critic for r in attempt.reviews if r.verdict == "reject" and r.critic in trusted]
        return list(dict.fromkeys([*silent, *faulting]))
