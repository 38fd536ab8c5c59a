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
    "nudge",  # no model: one operator, bound, constant or library function at a time, until the tests pass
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
    ladder: Annotated[tuple[Rung, ...], Field(min_length=1)] = ("explore",)
    """The [methods](../models.md#how-a-model-is-asked) to try, in order. It repeats when it runs out."""
    window: PositiveInt = 65_536
    """Tokens. Setting it overrides the estimate of what fits, but a lack of memory still lowers it."""
    prompt_tokens: PositiveInt = 16_000
    """Optional material is added to a prompt only up to this."""
    reply_tokens: PositiveInt = 4_096
    """The limit for a reply. One that it cuts off may be asked for again with a higher one."""
    thinking_tokens: PositiveInt = 4_096
    """On top of the reply. A model that thinks for longer is stopped and asked to answer."""
    rules_tokens: NonNegativeInt = 1_500
    """For the `AGENTS.md` files."""
    retrieved_tokens: NonNegativeInt = 2_000
    """For memories and hits of the index. More than this is condensed."""
    reads_the_index: bool = True
    """Whether a run searches the code and the history. Otherwise it recalls only memories."""
    edit_form: EditForm = "blocks"
    """Ask for SEARCH/REPLACE `blocks`, or for whole `definitions`. Either is understood."""
    prefill: bool = True
    """Begin the reply for the model, where its server can."""
    think: bool = True
    """Let a thinking model think."""
    native_tools: bool = True
    """Use the server's tool calls. Otherwise the model writes them as JSON in its text."""
    tool_calls: NonNegativeInt = 10
    """In one question of a role other than the Worker. With none, no role gets tools."""
    turns: NonNegativeInt = 0
    """Of the Worker's loop, for the whole run. With none, `explore` is one question."""
    all_tools: bool = True
    """Also list the `git_` tools, `lint`, `apply_patch` and `memorize` in the loop."""
    plans: bool = True
    """Whether the Scoper, the Librarian and the Architect may ask the model."""
    learns_from_tests: bool = True
    """Otherwise `repair` is tried only on what does not compile, as the model copies the rest back."""
    trusted_critic: bool = True
    """Whether the model's objection to a change buys another round."""
    advisory_critics: NonNegativeInt = 16
    """How many of the critics that do not block are asked."""
    mechanical: bool = True
    """Do renames and add missing imports without the model."""
    coverage: bool = True
    """Where no place stands out, compare the lines that failing and passing Python tests run."""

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
    remedy = f"Raise options.num_ctx if the model was trained for more; to fit it, {ways}."
    return (
        f"{profile.model} gets a window of only {window:,} tokens, and needs {WORKABLE_WINDOW:,}.",
        profile.window_hint or remedy,
    )
