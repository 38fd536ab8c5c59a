"""Where teams are: the repository's over the user's over the built-in ones."""

from dataclasses import dataclass
from pathlib import Path

from ruchat.config.files import SUFFIXES, find_file, suggest
from ruchat.config.settings import config_dir
from ruchat.core.errors import UsageError

BUILT_IN = Path(__file__).parent


def is_file_name(reference: str) -> bool:
    return Path(reference).suffix.lower() in SUFFIXES or "/" in reference


@dataclass(frozen=True)
class Folders:
    root: Path | None  # of the repository

    @property
    def by_source(self) -> dict[str, Path]:
        own = {"repository": self.root / ".ruchat" / "teams"} if self.root else {}
        return {**own, "user": config_dir() / "teams", "built-in": BUILT_IN}

    def source_of(self, path: Path) -> str:
        return next((source for source, folder in self.by_source.items() if folder == path.parent), "file")

    def names(self) -> list[str]:
        paths = (
            path for folder in self.by_source.values() for end in SUFFIXES for path in folder.glob(f"*{end}")
        )
        return sorted({path.stem for path in paths if path.is_file()})

    def files_of(self, reference: str) -> list[Path]:
        """The strongest first."""
        if is_file_name(reference):
            return [Path(reference)]
        usable = 0 < len(reference.encode(errors="replace")) < 200 and "\0" not in reference
        found = [
            path for folder in self.by_source.values() if usable and (path := find_file(folder, reference))
        ]
        if not found:
            raise UsageError(f"There is no team {reference[:200]!r}.", suggest(reference, self.names()))
        return found
