"""All that is decided before a run starts. It is the first event, so a resume needs nothing else."""

from typing import Any

from ruchat.core.data import Frozen, Strict
from ruchat.core.environment import CheckSettings
from ruchat.core.limits import Limits
from ruchat.core.patches import PatchLimits
from ruchat.core.profile import Profile
from ruchat.core.repository import Snapshot
from ruchat.core.team import Asking, ModelOptions, Team

DEBUG_SEQUENCE = "debug sequence"  # as a team's name


class Actor(Frozen):
    """A role, cast with a model."""

    profile: Profile
    options: ModelOptions = ModelOptions()
    ask: Asking = "auto"
    prompt: str = ""


class Casting(Frozen):
    """What a sub-team runs with."""

    actors: dict[str, Actor]
    limits: Limits
    subteams: dict[str, "Casting"] = {}

    def everyone(self) -> list[Actor]:
        return [*self.actors.values(), *(a for each in self.subteams.values() for a in each.everyone())]

    def with_limits(self, changes: dict[str, Any]) -> "Casting":
        subteams = {name: each.with_limits(changes) for name, each in self.subteams.items()}
        return Casting(actors=self.actors, limits=self.limits.model_copy(update=changes), subteams=subteams)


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
    symbols: tuple[str, ...] = ()  # labels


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
    replies: dict[str, tuple[str, ...]] | None = None
    imputations: Imputations = Imputations()
    predecessor: Predecessor | None = None
    remembers: bool = False  # whether retrieval and memory are on
    learns: bool = False  # whether a success after a failure leaves a lesson
    answer_schema: dict[str, Any] | None = None
    subteams: dict[str, Casting] = {}  # by stage
    candidates: int = 1  # how many a Worker writes at once, after its first has failed
    mandate: str = ""  # the user's goal, where a model wrote this one

    @property
    def casting(self) -> Casting:
        return Casting(actors=self.actors, limits=self.limits, subteams=self.subteams)

    @property
    def models(self) -> dict[str, str]:
        """The digest of each, those of sub-teams included."""
        return {actor.profile.model: actor.profile.digest for actor in self.casting.everyone()}

    @property
    def users_words(self) -> str:
        return f"{self.goal}\n{self.imputations.context}"
