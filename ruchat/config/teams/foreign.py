"""A team that was written for another program."""

import re
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Foreign:
    name: str
    table: dict[str, Any]  # as a team's file would hold it
    left_behind: list[str] = field(default_factory=list)
    is_active: bool = False


def file_stem(name: str) -> str:
    return re.sub(r"[\W_]+", "-", name.lower()).strip("-")[:60] or "team"
