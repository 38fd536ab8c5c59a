"""All that is decided before a run starts. It is the first event, so a resume needs nothing else."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from ruchat.core.checks import CheckSettings
from ruchat.core.data import Frozen, Strict
from ruchat.core.repository import Snapshot
from ruchat.core.team import Asking, Limits, ModelOptions, Team
from ruchat.core.thread import Exchange
from ruchat.core.work import PatchLimits

Rung = Literal[
    "rewrite",  # one definition, given the failure
    "nudge",  # no model: one operator or bound at a time, until the failing tests pass
    "lines",  # one statement at a time, with the old body hidden, until the failing tests pass
    "afresh",  # the definition with the old body hidden
    "repair",  # the last candidate, given its failure
    "sample",  # a rewrite at a higher temperature
    "files",  # whole files, and any edits within the plan
    "explore",  # the loop: tools that read, edit and test a draft
]
EditForm = Literal["blocks", "definitions"]

DEBUG_SEQUENCE = "debug sequence"  # as a team's name

WORKABLE_WINDOW = 16_384  # the least in which a model can work on whole files


class Technique(Strict):
    ladder: Annotated[tuple[Rung, ...], Field(min_length=1)] = ("explore",)  # repeats when it runs out
    window: PositiveInt = 65_536
    prompt_tokens: PositiveInt = 16_000  # optional material is added only up to this
    reply_tokens: PositiveInt = 4_096
    thinking_tokens: PositiveInt = 4_096  # on top of the reply
    rules_tokens: NonNegativeInt = 1_500  # for AGENTS.md
    retrieved_tokens: NonNegativeInt = 2_000  # for memories and hits of the index
    reads_the_index: bool = True  # else it is shown only memories
    edit_form: EditForm = "blocks"
    prefill: bool = True
    think: bool = True
    native_tools: bool = True
    tool_calls: NonNegativeInt = 10  # in one question of another role; with none, no role gets tools
    turns: NonNegativeInt = 0  # of the Worker's loop; with none, `explore` is one question
    all_tools: bool = True  # else the loop lists only the essential ones
    plans: bool = True  # whether the Scoper, Librarian and Architect may ask it
    learns_from_tests: bool = True  # else it repairs only what does not compile, and copies the rest back
    trusted_critic: bool = True  # whether its objection buys a round
    advisory_critics: NonNegativeInt = 16  # how many non-blocking critics are worth asking
    mechanical: bool = True
    coverage: bool = True

    @property
    def loops(self) -> bool:
        """Whether the Worker edits a draft with tools."""
        return "explore" in self.ladder and bool(self.turns and self.tool_calls)


class Profile(Frozen):
    model: str
    digest: str = ""
    tier: str
    hosts: int = 1  # how many could serve it at the start
    technique: Technique
    memory_hint: str = ""  # how its server can make room for a larger window
    window_hint: str = Field(default="", exclude_if=lambda hint: not hint)  # where the window is the server's


class Actor(Frozen):
    """A role, cast with a model."""

    profile: Profile
    options: ModelOptions = ModelOptions()
    ask: Asking = "auto"
    prompt: str = ""


class TeamSetup(Frozen):
    """What a sub-team runs with."""

    actors: dict[str, Actor]
    limits: Limits
    subteams: dict[str, "TeamSetup"] = {}

    def everyone(self) -> list[Actor]:
        return [*self.actors.values(), *(a for each in self.subteams.values() for a in each.everyone())]

    def with_limits(self, changes: dict[str, Any]) -> "TeamSetup":
        subteams = {name: each.with_limits(changes) for name, each in self.subteams.items()}
        return TeamSetup(actors=self.actors, limits=self.limits.model_copy(update=changes), subteams=subteams)


class Imputations(Strict):
    """What a debug sequence puts into the Context, as if earlier stages had run."""

    history: str = ""
    documents: str = ""
    context: str = ""


class Predecessor(Frozen):
    """The run that a follow-up continues."""

    run: str
    tree: str  # where the follow-up starts
    branch: str | None = None  # None where it committed nothing
    files: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()  # labels; only where there are no exchanges
    exchanges: tuple[Exchange, ...] = ()  # the whole thread, oldest first
    summary: str = ""
    summarized: int = 0  # how many exchanges the summary covers


class Origin(Frozen):
    """Where a thread began."""

    head: str | None
    branch: str = ""  # that was checked out; empty for a run on a commit


class RunSpec(Frozen):
    id: str
    goal: str
    snapshot: Snapshot
    team_name: str
    team: Team
    actors: dict[str, Actor]
    prompts: dict[str, str]
    limits: Limits = Limits()
    patch_limits: PatchLimits = PatchLimits()
    checks: CheckSettings = CheckSettings()
    commands: dict[str, str] = {}
    files: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    profile: str | None = None  # of the settings; a host or a sandbox is never stored
    apply: bool = False
    apply_on: str = ""  # the branch that was checked out when that was asked for
    no_verify: bool = False
    hook_timeout: float | None = None
    replies: dict[str, tuple[str, ...]] | None = None
    imputations: Imputations = Imputations()
    predecessor: Predecessor | None = None
    remembers: bool = False  # whether retrieval and memory are on
    learns: bool = False  # whether a success after a failure leaves a lesson
    answer_schema: dict[str, Any] | None = None
    subteams: dict[str, TeamSetup] = {}  # by stage
    candidates: int = 1  # how many a Worker writes at once, after its first has failed
    mandate: str = ""  # the user's goal, where a model wrote this one
    message: str = ""  # for the commit, in the user's words
    request: str = ""  # the user's words, where the goal also holds an earlier one
    begun: Origin | None = None
    attended: bool = False  # a person is there, whom the Worker may ask
    keep_alive: str = ""  # how long the server should keep the model loaded

    @property
    def origin(self) -> Origin:
        return self.begun or Origin(head=self.snapshot.head)

    @property
    def setup(self) -> TeamSetup:
        return TeamSetup(actors=self.actors, limits=self.limits, subteams=self.subteams)

    @property
    def models(self) -> dict[str, str]:
        """The digest of each, those of sub-teams included."""
        return {actor.profile.model: actor.profile.digest for actor in self.setup.everyone()}

    @property
    def reads_intent(self) -> bool:
        """False for a run that an earlier version began: its record has no place for those steps."""
        return "intent" in self.prompts

    def has_side_role(self, role: str) -> bool:
        """Not where a script has no reply for it, or where the team has a stage with a role of that name."""
        is_taken = self.team_name == DEBUG_SEQUENCE or any(node.role == role for _, node in self.team.nodes())
        return self.reads_intent and not is_taken and (self.replies is None or role in self.replies)

    @property
    def users_words(self) -> str:
        return f"{self.goal}\n{self.imputations.context}"


def cramped_window(profile: Profile, window: int) -> tuple[str, str] | None:
    """The warning and its remedy, if one is due."""
    needs_room = profile.tier in ("medium", "large") or (profile.tier == "small" and profile.technique.loops)
    if not needs_room or window >= WORKABLE_WINDOW:
        return None
    ways = ", ".join(filter(None, ["free some memory", profile.memory_hint, "or use a smaller model"]))
    remedy = f"Raise options.num_ctx if the model was trained for more; to make room, {ways}."
    return (
        f"{profile.model} gets a window of only {window:,} tokens, and needs {WORKABLE_WINDOW:,}.",
        profile.window_hint or remedy,
    )
