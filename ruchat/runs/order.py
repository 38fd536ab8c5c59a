"""What a caller asks of a run, checked before anything is started."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruchat.core.errors import UsageError
from ruchat.core.text import well_formed

MAX_GOAL_CHARACTERS = 20_000
MAX_ATTACHED_CHARACTERS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Order:
    goal: str = ""  # by default the team's
    repo: Path = Path()
    files: Sequence[str] = ()  # fixes the patch scope; relative to `repo`
    tests: Sequence[str] = ()  # the failures that must go
    settings: Mapping[str, Any] = field(default_factory=dict)  # keys as in ruchat.toml; the strongest layer
    profile: str | None = None
    replies: Path | None = None
    debug_sequence: Path | None = None
    apply: bool = False
    approve: bool = False  # the run then ends as `waiting`, before its commit
    detach: bool = False  # the run then goes on in a process of its own
    continues: str | None = None  # a run to follow up
    attached: str = ""  # text that goes with the goal
    answer_schema: Path | None = None
    revision: str | None = None  # a commit or a range, which a reviewing team takes for the change
    base: str | None = None  # a commit to work on, in place of the checkout
    reads_only: bool = False  # refuses a team that commits
    message: str = ""  # for the commit
    ask: bool = False  # a person is there, so the Worker may put a question and wait
    inherits: bool = True  # whether a follow-up takes over the options, and a goal that was left unfinished
    keep_alive: str = ""  # how long Ollama keeps the model loaded afterwards, such as "30m"


@dataclass(frozen=True)
class Decision:
    approved: bool
    reason: str = ""
    tree: str = ""  # what the person saw, or the start of its id
    stage: str = ""
    is_reply: bool = False  # to the Worker's question; `reason` holds its words


@dataclass(frozen=True)
class Resumption:
    repo: Path
    run: str
    limits: Mapping[str, Any] = field(default_factory=dict)
    decision: Decision | None = None
    detach: bool = False


def checked_goal(goal: str, *, required: bool) -> str:
    if len(goal) > MAX_GOAL_CHARACTERS:
        raise UsageError(f"The goal is over the limit of {MAX_GOAL_CHARACTERS:,} characters.", "Shorten it.")
    goal = well_formed(goal).replace("\r\n", "\n").strip("\ufeff \t\n")
    if required and not goal:
        raise UsageError("There is no goal.", 'Say what you want: ruchat agent "make the tests pass"')
    return goal


def scope_paths(order: Order, root: Path) -> tuple[str, ...]:
    """The order's files, relative to the repository's root."""
    paths = []
    for written in order.files:
        path = Path(os.path.normpath(Path(order.repo).resolve() / written))
        path = path.parent.resolve() / path.name
        if not path.is_relative_to(root):
            raise UsageError(f"--file {written} is outside the repository {root}.", "Name a file inside it.")
        if path.is_dir():
            raise UsageError(f"--file {written} is a folder.", "Name each file with its own --file.")
        paths.append(path.relative_to(root).as_posix())
    return tuple(dict.fromkeys(paths))


def start_folder(repo: Path, root: Path) -> str:
    """Relative to the repository's root, which is the empty string."""
    folder = Path(repo).resolve()
    return folder.relative_to(root).as_posix() if root in folder.parents else ""
