"""The files as a reply has changed them so far. Every path passes through here."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from ruchat.core.errors import ForbiddenPathError
from ruchat.core.repository import Files, basename
from ruchat.core.symbols import Syntax
from ruchat.core.text import Decoded, decode
from ruchat.core.work import Scope
from ruchat.edits.changes import Change
from ruchat.edits.document import Document, RefusedError
from ruchat.edits.paths import Label, escapes, normalized

MAX_FILE_BYTES = 4_000_000


class Draft:
    def __init__(self, files: Files, scope: Scope, syntax: Syntax) -> None:
        self.scope = scope
        self.syntax = syntax
        self.planned = tuple(dict.fromkeys(scope.files)) or ((scope.focus.path,) if scope.focus else ())
        self._files = files
        self._originals: dict[str, bytes | None] = {}
        self._documents: dict[str, Document | None] = {}
        self._moved: dict[str, bytes] = {}  # files that are not text, by their new paths

    def original(self, path: str) -> bytes | None:
        if escapes(path):
            raise RefusedError(
                "forbidden", f"{path!r:.200} is not a path inside the project. {self._allowed}"
            )
        if path not in self._originals:
            try:
                self._originals[path] = self._files.read(path)
            except ForbiddenPathError as error:
                raise RefusedError("forbidden", f"{error.cause} {self._allowed}") from error
        return self._originals[path]

    def resolve(self, written: str, suits: Callable[[str], bool] = lambda _: True) -> str:
        """The one file that a name means. `suits` tells whether the edit may be for a given old file."""
        path = written if written in self.planned else normalized(written)
        exists = self.original(path) is not None
        if path in self.planned:
            return path
        exists = exists or self._documents.get(path) is not None
        if not exists and (near := f"{self.scope.start}/{path}") in self.tree and suits(near):
            return self.checked(near)
        fitting = [] if exists else self._fitting(path, self.planned)
        if self.scope.is_open and not exists:
            # Here a name that fits no old file is a new one, so a likeness of names alone is not enough.
            fitting = [
                other
                for other in fitting
                if (suits(other) if other in self.tree else _ends_alike(path, other))
            ]
            fitting = fitting or list(filter(suits, self._fitting(path, self.tree)))
            path = path.removeprefix("path/to/")
        if len(fitting) > 1:
            raise RefusedError("ambiguous", f"{path} could be {' or '.join(fitting)}. Give the full path.")
        return self.checked(fitting[0] if fitting else path)

    def mentioned(self, label: Label) -> str | None:
        """The planned file that a passing mention means, if it means one."""
        try:
            return self.resolve(label.path)
        except RefusedError:
            return None

    def which_file(self, choices: Sequence[str]) -> RefusedError:
        if not choices and self.scope.is_open:
            return RefusedError("ambiguous", "Put the file's path above each edit.")
        if not choices:
            return RefusedError("out_of_scope", f"The edit fits no planned file. {self._allowed}")
        return RefusedError("ambiguous", f"Put the file's path above each edit: {' or '.join(choices)}.")

    def checked(self, path: str) -> str:
        self.original(path)
        if path not in self.planned and not self.scope.is_open:
            raise RefusedError("out_of_scope", f"{path} is not part of the plan. {self._allowed}")
        return path

    def peek(self, path: str) -> Document | None:
        """None where the file does not exist."""
        if path in self._documents:
            return self._documents[path]
        data = self.original(self.checked(path))
        if data is None:
            return None
        if len(data) > MAX_FILE_BYTES:
            raise RefusedError(
                "too_large", f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes for an edit."
            )
        if (decoded := decode(data)) is None:
            raise RefusedError("unencodable", f"{path} is a binary file, and cannot be edited.")
        return self._documents.setdefault(path, Document(decoded))

    def open(self, path: str, text: str = "") -> Document:
        """Creates the file if need be, with this text."""
        if (document := self.peek(path)) is None:
            self._check_room(path)
            document = Document(Decoded(text))
        self._documents[path] = document
        return document

    def existing(self, path: str) -> Document:
        if (document := self.peek(path)) is None:
            raise RefusedError("no_match", f"{path} does not exist. To create it, give its whole text.")
        return document

    def editable(self) -> Iterator[tuple[str, Document | None]]:
        """The planned files that a reply which names none could mean."""
        for path in self.planned:
            try:
                yield path, self.peek(path)
            except RefusedError:
                if len(self.planned) == 1:
                    raise

    def delete(self, path: str) -> None:
        """A file, or all that can be seen in a folder."""
        inside = [other for other in self.tree if other.startswith(f"{path.removesuffix('/')}/")]
        for each in inside or [path]:
            if self.original(self.checked(each)) is None and not self._documents.get(each):
                raise RefusedError("no_match", f"{each} does not exist.")
            self._documents[each] = None

    def rename(self, source: str, target: str) -> None:
        if self.peek(target) is not None:
            raise RefusedError("no_match", f"{source} cannot be renamed: {target} already exists.")
        data = self.original(self.checked(source))
        if data is not None and decode(data) is None:
            self._moved[target] = data
        else:
            self._documents[target] = self.existing(source)
        self._documents[source] = None
        self._check_room(target)

    def changes(self) -> list[Change]:
        edited = {path: _encoded(path, each) if each else None for path, each in self._documents.items()}
        return [
            Change.of(path, self._originals[path], data)
            for path, data in sorted((edited | self._moved).items())
            if data != self._originals[path]
        ]

    @cached_property
    def tree(self) -> tuple[str, ...]:
        return tuple(self._files.blobs())

    @property
    def _allowed(self) -> str:
        if self.scope.is_open:
            return "Give a path from the project's root."
        return f"Change only: {', '.join(self.planned)}." if self.planned else "No file may be changed."

    def _check_room(self, path: str) -> None:
        present = dict.fromkeys(self.tree, True) | {
            name: bool(each) for name, each in self._documents.items()
        }
        for other in filter(present.get, present):
            if other.startswith(f"{path}/") or path.startswith(f"{other}/"):
                raise RefusedError("forbidden", f"{path} cannot be created, because {other} is in its way.")

    def _fitting(self, path: str, among: Sequence[str]) -> list[str]:
        folder = path.removesuffix(basename(path))
        if shorter := [other for other in among if other.endswith(f"/{path}")]:
            return shorter
        if folder and any(other.startswith(folder) for other in self.tree):
            return []  # a real folder, so the model means a file of its own
        longer = [other for other in among if path.endswith(f"/{other}")]
        if longer:
            return [max(longer, key=len)]
        return [other for other in among if basename(other) == basename(path)]


def _ends_alike(written: str, path: str) -> bool:
    return f"/{path}".endswith(f"/{written.removeprefix('path/to/')}") or written.endswith(f"/{path}")


def _encoded(path: str, document: Document) -> bytes:
    if any("\0" in line for line in document.lines):
        raise RefusedError("unencodable", f"The new text of {path} holds a NUL character. Write an escape.")
    try:
        return document.encode()
    except UnicodeEncodeError as error:
        character, encoding = error.object[error.start], document.source.encoding
        raise RefusedError(
            "unencodable", f"{path} is {encoding} text, which cannot hold {character!a}. Write an escape."
        ) from error
