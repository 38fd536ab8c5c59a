"""The folders that a sandbox is built from."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Place:
    worktree: Path
    checkout: Path
    scratch: Path
    links: tuple[str, ...] = ()  # ignored paths of the checkout that must appear in the worktree
    hidden: tuple[Path, ...] = ()  # folders elsewhere that commands must not see
