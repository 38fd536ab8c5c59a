"""The file system that a command sees under bubblewrap, as a table of mounts."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, assert_never

from ruchat.workspace.sandbox.links import real

Kind = Literal["read", "write", "overlay", "empty", "symlink", "text"]


@dataclass(frozen=True)
class Mount:
    kind: Kind
    source: str | Path = ""


@dataclass
class Mounts:
    """Mounts by the real path at which they appear. Whatever has none is the host's, read-only."""

    table: dict[Path, Mount] = field(default_factory=dict)

    def hide(self, path: Path) -> None:
        path = real(path)
        above = self._above(path)
        on_view = above is None or self.table[above].source == above
        if on_view and os.access(path, os.F_OK) and path != path.parent:
            self.table[path] = Mount("empty" if path.is_dir() else "text")

    def reveal(self, paths: Iterable[Path], never: set[Path]) -> None:
        """Brings back, read-only, those paths that lie inside a hidden folder."""
        sources = {self.follow(path) for path in set(paths) if os.access(path, os.F_OK)}
        for source in sorted(sources - never):
            if self._is_hidden(source):
                self.table[source] = Mount("read", source)

    def follow(self, path: Path) -> Path:
        """The real path. Symbolic links on the way to it are restored where they were hidden."""
        here = Path("/")
        for part in path.absolute().parts[1:]:
            here = here.parent if part == ".." else here / part
            if here.is_symlink():
                if self._is_hidden(here):
                    self.table[here] = Mount("symlink", real(here))
                here = real(here)
        return here

    def arguments(self, open_files: ExitStack) -> tuple[list[str], list[int]]:
        """The options for bubblewrap, and the descriptors that they name."""
        words: list[str] = []
        descriptors: list[int] = []
        for path, mount in self._in_order():
            match mount.kind:
                case "read":
                    words += ["--ro-bind-try", str(mount.source)]
                case "write":
                    words += ["--bind", str(mount.source)]
                case "overlay":
                    words += ["--overlay-src", str(mount.source), "--tmp-overlay"]
                case "empty":
                    words += ["--tmpfs"]
                case "symlink":
                    words += ["--symlink", str(mount.source)]
                case "text":
                    descriptors.append(_pipe_holding(str(mount.source)))
                    open_files.callback(os.close, descriptors[-1])
                    words += ["--ro-bind-data", str(descriptors[-1])]
                case _:
                    assert_never(mount.kind)
            words.append(str(path))
        return words, descriptors

    def _in_order(self) -> Iterator[tuple[Path, Mount]]:
        for path, mount in sorted(self.table.items(), key=lambda item: item[0].parts):
            # A symbolic link is there already when a folder around it has been brought back since.
            if mount.kind != "symlink" or self._is_hidden(path.parent / "_"):
                yield path, mount

    def _above(self, path: Path) -> Path | None:
        return next((place for place in (path, *path.parents) if place in self.table), None)

    def _is_hidden(self, path: Path) -> bool:
        above = self._above(path)
        return above is not None and above != path and self.table[above].kind == "empty"


def _pipe_holding(text: str) -> int:
    reader, writer = os.pipe()
    os.write(writer, os.fsencode(text))
    os.close(writer)
    return reader
