"""What every reader shares: its input, its result, and the making of a short Failure."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from ruchat.core.checks import Failure, FailureKind, Location
from ruchat.core.errors import ForbiddenPathError
from ruchat.core.repository import Files, is_test_path
from ruchat.core.text import plain_text, regex

if TYPE_CHECKING:
    from ruchat.checks.runner import Check
    from ruchat.sandbox.sandbox import Finished

SUMMARY_LENGTH = 200
DETAIL_LINES = 12
REPORTS = "$RUCHAT_REPORTS/"

_ROOT = "/<root>/"
_ESCAPES = regex(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")
_UNSTABLE = regex(r" at 0x[0-9a-fA-F]+|\s\(\d+(\.\d+)? ?m?s\)| in \d+\.\d+s| \+0x[0-9a-f]+")
_TEMPORARY = regex(r"/[^\s'\"]*/pytest-of-[^/]+/pytest-\d+/")
_NOISE = regex(r"\s*(Use -v|\.\.\.Full output truncated|Full diff:|\? |at \S.*:\d+|Node\.js v|[\^~]+$|$)")
_PYTHON_FRAME = regex(r'File "([^"\n]+)", line (\d+)')
_JAVA_FRAME = regex(
    r"^\s*at (?:\S*/)?((?:\w+\.)*)[\w$]+\.[^.(\n]+\((\w+)\.(?:java|kt|groovy|scala):(\d+)\)", re.M
)
_POSITION = regex(r"(?:\((?=/|file:)([^()\n]+?)|(?<![^\s(\[])([^\s():]+|file://[^\s():]+)):(\d+)(?=[:)\s]|$)")
_CAUSE = regex(r"^(?:E\s+)?((?:\w+\.)*\w*(?:Error|Exception)\b.*|assert .*)$", re.M)
_COMPLAINT = regex(r"error|fail|expected|assert|panic|not found|cannot|missing", re.I)
_WRAPPER = regex(r"make(\[\d+\])?: |npm (ERR!|error)|> ")


@dataclass
class Reading:
    """What a runner makes of a CheckRun. Tests go by their ids."""

    passed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    slowest: float = 0.0  # seconds
    lists_passes: bool = True  # False where only failures are named
    cut_short: bool = False  # by the limit for one test, although no test hung
    problem: str = ""  # why nothing here can be trusted, with the remedy


def plain(output: str) -> str:
    """Without colours, and without lines so long that patterns would crawl over them."""
    return "\n".join(line[:2000] for line in _ESCAPES.sub("", output).split("\n"))


def plain_files(folder: Path, glob: str) -> list[Path]:
    """No pipe, and nothing behind a link, which a test could aim at any file of the user's."""
    files = (folder.parent.resolve() / folder.name).glob(glob)
    return [file for file in files if file.is_file() and file.resolve() == file]


def _start_of(file: Path) -> bytes:
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(2000)
    return b""


def hang_message(function: str = "") -> str:
    where = f" in {function}" if function.isidentifier() else ""
    return f"never finishes: an endless loop or wait{where}"


def diff_sides(text: str) -> str:
    """One line with both values, from the diff that JavaScript's assertion libraries print."""
    found = re.search(r"(?:- Expected.*\n\+ Received.*|\+ actual - expected.*)\n\s*?\n((?:.+\n?)+)", text)
    lines = [line.strip() for line in found[1].split("\n") if not _NOISE.match(line)] if found else []
    bare = [(line[:2], re.sub(r"^[-+] +|\b(Object|Array) (?=[\[{])", "", line)) for line in lines]
    expected, actual = (" ".join(line for sign, line in bare if sign != other) for other in ("+ ", "- "))
    return f"expected {expected[:90]}, got {actual[:90]}" if lines else ""


def gist(text: str) -> str:
    """The text from the line on that most likely says what went wrong."""
    if sides := diff_sides(text):
        return sides
    if causes := list(_CAUSE.finditer(text)):
        cause = causes[-1] if "Traceback" in text else causes[0]
        return re.sub(r":\n+\s*", ": ", text[cause.start(1) :], count=1)
    lines = [line for line in text.split("\n") if line.strip() and not _WRAPPER.match(line)]
    first = next((n for n, line in enumerate(lines) if _COMPLAINT.search(line)), len(lines) - 1)
    return "\n".join(lines[first:])


@dataclass
class CheckRun:
    """A finished command, with its `output` and `exit_code`, and the way back from them to the files."""

    check: "Check"
    finished: "Finished"
    reports: Path  # the folder $RUCHAT_REPORTS
    files: Files
    roots: Sequence[Path]  # where the output may say that the files are
    folder: Path = Path(os.devnull)  # where it ran
    began: int = 0  # by the file system's clock, which tells a new report from one that was left
    is_reported: bool = False  # a report was read, so the output would only repeat it

    def __post_init__(self) -> None:
        self.output, self.paths = plain(self.finished.output), self.files.blobs()
        self.exit_code, self.timed_out = self.finished.exit_code, self.finished.ended_by == "time"
        forms = {f"{form}/" for root in self.roots for form in (root, root.resolve())}
        self._roots = sorted(forms, key=len)[::-1]
        self._lines: dict[str, list[str]] = {}
        self._ids: Counter[str] = Counter()
        self._taken: set[Path] = set()

    def take_reports(self, globs: Sequence[str], holding: bytes = b"") -> list[Path]:
        """The files that this very command wrote. Each is given out once."""
        own = [glob.removeprefix(REPORTS) for glob in globs if glob.startswith(REPORTS)]
        found = {file for glob in own for file in plain_files(self.reports, glob)}
        beside = (
            file for glob in globs if not glob.startswith(REPORTS) for file in plain_files(self.folder, glob)
        )
        found |= {file for file in beside if file.stat().st_ctime_ns >= self.began}
        found = {file for file in found - self._taken if not holding or holding in _start_of(file)}
        self._taken |= found
        return sorted(found)

    def inside(self, file: str) -> str | None:
        """The name of a file or folder relative to the repository's root."""
        file = unquote(file.removeprefix("file://")) if file.startswith("file://") else file
        if file.startswith(_ROOT):
            return posixpath.normpath(file.removeprefix(_ROOT))
        if not file.startswith("/"):
            return posixpath.normpath(posixpath.join(self.check.folder, file))
        forms = (posixpath.normpath(file), os.path.realpath(file.replace("\0", "")))
        return next((f[len(root) :] for f in forms for root in self._roots if f.startswith(root)), None)

    def path(self, file: str | None) -> str | None:
        path = self.inside(file) if file else None
        return path if path in self.paths else None

    def locate(self, frames: Iterable[tuple[str, int | str]]) -> list[Location]:
        found = [Location(path=path, line=int(line)) for file, line in frames if (path := self.path(file))]
        return list(dict.fromkeys(reversed(found)))[::-1]

    def frames(self, text: str) -> list[Location]:
        """Innermost last. Python prints its stacks in that order; the others print the reverse."""
        if python := _PYTHON_FRAME.findall(text):
            return self.locate(python)
        if java := _JAVA_FRAME.findall(text)[:200]:
            return self.locate(
                (self.source_of(package + file) or "", line) for package, file, line in java[::-1]
            )
        for root in self._roots:  # which may hold spaces or brackets
            text = text.replace(f"file://{quote(root)}", _ROOT).replace(root, _ROOT)
        positions = [(first or second, line) for first, second, line in _POSITION.findall(text)]
        return self.locate(positions if ".py:" in text else positions[::-1])

    def source_of(self, java_class: str) -> str | None:
        tail = "/" + java_class.partition("$")[0].replace(".", "/")
        return next(
            (
                path
                for path in self._jvm_sources.get(tail.rpartition("/")[2], ())
                if f"/{path}".rpartition(".")[0].endswith(tail)
            ),
            None,
        )

    @cached_property
    def _jvm_sources(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in (path for path in self.paths if path.endswith((".java", ".kt", ".groovy", ".scala"))):
            found.setdefault(Path(path).stem, []).append(path)
        return found

    def lines(self, path: str) -> list[str]:
        if path not in self._lines:
            try:
                self._lines[path] = (plain_text(self.files.read(path) or b"") or "").split("\n")
            except ForbiddenPathError:
                self._lines[path] = []
        return self._lines[path]

    def defining(self, pattern: str, paths: Iterable[str]) -> Location | None:
        wanted = re.compile(pattern)
        matches = ((p, n) for p in paths for n, line in enumerate(self.lines(p), 1) if wanted.search(line))
        return next((Location(path=path, line=line) for path, line in matches), None)

    def qualified(self, name: str) -> str:
        """For ids that hold no path, which two projects in one repository could share."""
        return f"{self.check.folder}::{name}" if self.check.folder else name

    def numbered(self, id: str) -> str:
        self._ids[id] += 1
        return id if self._ids[id] == 1 else f"{id} #{self._ids[id]}"

    def clean(self, text: str) -> str:
        for root in self._roots:
            text = text.replace(f"file://{quote(root)}", "").replace(root, "")
        return _UNSTABLE.sub("", _TEMPORARY.sub("<tmp>/", plain(text)))

    def failure(
        self,
        id: str,
        message: str,
        locations: Sequence[Location] = (),
        *,
        kind: FailureKind = "test",
        hides: str | None = None,
        path: str | None = None,
        name: str | None = None,
        detail: str | None = None,
    ) -> Failure:
        """The summary is the message's first line. The detail is the failing source, then the message."""
        said = [line.rstrip() for line in self.clean(message[:8000]).split("\n") if not _NOISE.match(line)]
        said = said or ["failed without saying why"]
        shown = [*locations[:1], *locations[1:][-3:]]
        code = ("".join(self.lines(at.path)[at.line - 1 : at.line]).strip() for at in shown)
        source = [f"{at.path}:{at.line}: {line}" for at, line in zip(shown, code, strict=True)]
        lines = self.clean(detail).strip("\n").split("\n") if detail else source + said
        return Failure(
            id=id,
            check=self.check.name,
            test_path=path or next((at.path for at in locations if is_test_path(at.path)), None),
            test_name=name,
            summary=said[0].strip()[:SUMMARY_LENGTH],
            detail="\n".join(line[:SUMMARY_LENGTH] for line in lines[:DETAIL_LINES]),
            locations=tuple(locations),
            kind=kind,
            hides=hides,
        )
