"""What a patch may touch, and why one is refused."""

from typing import Literal

from pydantic import PositiveInt

from ruchat.core.data import Frozen, Strict
from ruchat.core.symbols import Symbol

RefusalKind = Literal[
    "no_edit",
    "cut_off",
    "no_match",
    "ambiguous",
    "out_of_scope",
    "forbidden",
    "too_large",
    "unencodable",
    "syntax",
    "elided",
    "unchanged",
    "cosmetic",
    "weakens_tests",
    "repeated",
    "undefined",
    "exhausted",
]


class Refusal(Frozen):
    kind: RefusalKind
    message: str  # written for the model: what was wrong, with the real nearby text


class PatchLimits(Strict):
    files: PositiveInt = 12
    changed_bytes: PositiveInt = 64_000


class Scope(Frozen):
    """What the plan and the goal permit."""

    files: tuple[str, ...]  # may name files that do not exist yet
    focus: Symbol | None = None  # where a reply that names no file belongs
    goal: str = ""  # decides whether removals, cosmetic changes and changes to tests were asked for
    limits: PatchLimits = PatchLimits()
    is_open: bool = False  # `files` is only advice, so any other file may change too
