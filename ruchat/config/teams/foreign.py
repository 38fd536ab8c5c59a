"""A team that was written for another program."""

import re
import unicodedata
import zlib
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Foreign:
    name: str
    table: dict[str, Any]  # as a team's file would hold it
    left_behind: list[str] = field(default_factory=list)
    is_active: bool = False


def file_stem(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.lower()).encode("ascii", "ignore").decode()
    return re.sub(r"[\W_]+", "-", letters).strip("-")[:60] or f"team-{zlib.crc32(name.encode()):x}"
