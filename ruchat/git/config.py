"""A repository's git configuration, read in one call."""

from collections.abc import Mapping
from dataclasses import dataclass

from ruchat.git.command import Git


@dataclass(frozen=True)
class GitConfig:
    """Keys are as git lists them, in lower case but for a subsection. One with no value is "true"."""

    merged: Mapping[str, str]
    local: Mapping[str, str]

    @classmethod
    def of(cls, git: Git) -> "GitConfig":
        fields = git.with_settings({"core.hooksPath": None}).fields("config", "-z", "--list", "--show-scope")
        merged: dict[str, str] = {}
        local: dict[str, str] = {}
        for scope, row in zip(fields[::2], fields[1::2], strict=True):
            key, has_value, value = row.partition("\n")
            merged[key] = value if has_value else "true"
            if scope == "local":
                local[key] = merged[key]
        return cls(merged, local)
