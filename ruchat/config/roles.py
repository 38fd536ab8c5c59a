"""Role names as users write them."""

from collections.abc import Collection
from typing import Any

from ruchat.config.files import suggest
from ruchat.core.team import ROLES, role_family
from ruchat.core.text import regex

_CRITIC = regex(r"critic[ _-]?(\d{1,3})")


def spelling_of(written: str) -> str:
    """The one spelling of a name, in whichever letter case it is written."""
    folded = written.strip().lower()
    return f"Critic_{int(numbered[1])}" if (numbered := _CRITIC.fullmatch(folded)) else folded.capitalize()


def role_name(written: str, own: Collection[str] = ()) -> str:
    """Of a built-in role, or one of a team's `own`. Raises ValueError, so that validators can use it."""
    if role_family(role := spelling_of(written)) not in (*ROLES, *own):
        raise ValueError(f"{written!r} is not a role. {suggest(written, [*ROLES, 'Critic_0', *own])}")
    return role


def respelt(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    renamed = {spelling_of(key): value for key, value in table.items()}
    if len(renamed) < len(table):
        twice = next(key for key in table if [*map(spelling_of, table)].count(spelling_of(key)) > 1)
        raise ValueError(f"the role {twice!r} is given twice, in different spellings")
    return renamed


def keyed_by_role(table: Any, own: Collection[str] = ()) -> Any:
    for key in table if isinstance(table, dict) else ():
        role_name(key, own)
    return respelt(table)
