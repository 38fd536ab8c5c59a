"""The files as a reply has changed them so far. Every path passes through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ruchat.core.errors import ForbiddenPathError
from ruchat.core.files import Files
from ruchat.core.patches import Scope
from ruchat.core.symbols import Syntax
from ruchat.core.text import decode, plain_text
from ruchat.edits.document import Document
from ruchat.edits.paths import Label, basename, escapes, normalized
from ruchat.edits.refusal import RefusedError

MAX_FILE_BYTES = 4_000_000


@dataclass(frozen=True)
class Change:
    """One file before and after, with LF endings. An absent file has no text."""

    path: str
    old: str
    new: str
    data: bytes | None  # None deletes
    created: bool


def planned_files(scope: Scope) -> tuple[str, ...]:
    return tuple(dict.fromkeys(scope.files)) or ((scope.focus.path,) if scope.focus else ())


class Draft:
    def __init__(self, files: Files, scope: Scope, syntax: Syntax) -> None:
        self.scope = scope
        self.syntax = syntax
        self.planned = planned_files(scope)
        self._files = files
        self._originals: dict[str, bytes | None] = {}
        self._documents: dict[str, Document | None] = {}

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

    def resolve(self, written: str) -> str:
        """The one planned file that a name in the reply means."""
        path = written if written in self.planned else normalized(written)
        exists = self.original(path) is not None
        if path in self.planned:
            return path
        fitting = [] if exists else self._fitting(path)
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
        if not choices:
            return RefusedError("out_of_scope", f"The edit fits no planned file. {self._allowed}")
        return RefusedError("ambiguous", f"Put the file's path above each edit: {' or '.join(choices)}.")

    def checked(self, path: str) -> str:
        self.original(path)
        if path not in self.planned:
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

    def open(self, path: str) -> Document:
        """Creates the file if need be."""
        document = self.peek(path) or self._create(path, Document())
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
        if self.original(self.checked(path)) is None:
            self.existing(path)
        self._documents[path] = None

    def rename(self, source: str, target: str) -> None:
        if self.peek(target) is not None:
            raise RefusedError("no_match", f"{source} cannot be renamed: {target} already exists.")
        self._documents[target] = self._create(target, self.existing(source))
        self._documents[source] = None

    def changes(self) -> list[Change]:
        changes = []
        for path, document in sorted(self._documents.items()):
            before, after = self._originals[path], _encoded(path, document) if document else None
            if before != after:
                old, new = (plain_text(data or b"") or "" for data in (before, after))
                changes.append(Change(path, old, new, after, created=before is None))
        return changes

    @property
    def _allowed(self) -> str:
        return f"Change only: {', '.join(self.planned)}." if self.planned else "No file may be changed."

    @cached_property
    def _tree(self) -> tuple[str, ...]:
        return tuple(self._files.blobs())

    def _create(self, path: str, document: Document) -> Document:
        taken = (*self._tree, *(name for name, other in self._documents.items() if other))
        for other in taken:
            if other.startswith(f"{path}/") or path.startswith(f"{other}/"):
                raise RefusedError("forbidden", f"{path} cannot be created, because {other} is in its way.")
        return document

    def _fitting(self, path: str) -> list[str]:
        folder = path.removesuffix(basename(path))
        if shorter := [other for other in self.planned if other.endswith(f"/{path}")]:
            return shorter
        if folder and any(other.startswith(folder) for other in self._tree):
            return []  # a real folder, so the model means a file of its own
        longer = [other for other in self.planned if path.endswith(f"/{other}")]
        if longer:
            return [max(longer, key=len)]
        return [other for other in self.planned if basename(other) == basename(path)]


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
