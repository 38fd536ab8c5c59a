"""Role names as users write them."""

import re
from typing import Any

from ruchat.config.files import suggest
from ruchat.core.team import ROLES

_CRITIC = re.compile(r"critic[ _-]?(\d{1,3})")


def role_name(written: str) -> str:
    """The canonical spelling. Raises ValueError, so that validators can use it."""
    folded = written.strip().lower()
    if numbered := _CRITIC.fullmatch(folded):
        return f"Critic_{int(numbered[1])}"
    for role in ROLES:
        if role.lower() == folded:
            return role
    raise ValueError(f"{written!r} is not a role. {suggest(written, [*ROLES, 'Critic_0'])}")


def keyed_by_role(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    renamed = {role_name(key): value for key, value in table.items()}
    if len(renamed) < len(table):
        raise ValueError("one role is given twice, in different spellings")
    return renamed
