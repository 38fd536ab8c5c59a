"""`@` before a file or a symbol: which names there are, and how a goal spells them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ruchat.code.catalog import Catalog
from ruchat.code.languages import language_of
from ruchat.code.syntax import TreeSitterSyntax
from ruchat.core.text import regex
from ruchat.git.view import TreeReader
from ruchat.goal.facts import PASTED

NAME = r"[\w./+-]*\w"
# A line that follows another and begins with `@` is taken for a decorator.
_MENTION = regex(rf"{PASTED.pattern}|`[^`\n]*`|(?<![^ (])@(?P<name>{NAME})", re.M)


@dataclass(frozen=True)
class _Sources:
    reader: TreeReader

    def blobs(self) -> Mapping[str, str]:
        return {path: blob for path, blob in self.reader.blobs.items() if language_of(path)}

    def read(self, path: str) -> bytes | None:
        return next(self.reader.contents([path]))[1]


@dataclass(frozen=True)
class Names:
    """Of one tree. Hidden files have none."""

    reader: TreeReader

    @property
    def files(self) -> list[str]:
        return list(self.reader.blobs)

    def symbols_in(self, path: str) -> list[str]:
        return [each.name for each in self._catalog.symbols(path) if each.kind != "lines"]

    def spelt_as_code(self, text: str) -> str:
        """`@add` becomes `add` in backticks. Pasted code, and a name that the project lacks, stay."""

        def spelt(found: re.Match[str]) -> str:
            name = found["name"]
            return f"`{name}`" if name and self._has(name) else found[0]

        return _MENTION.sub(spelt, text)

    def _has(self, name: str) -> bool:
        is_file = any(f"/{path}".endswith(f"/{name}") for path in self.reader.blobs)
        return is_file or bool(self._catalog.find(name))

    @cached_property
    def _catalog(self) -> Catalog:
        return Catalog(_Sources(self.reader), TreeSitterSyntax(), self.reader.repository.state_dir)
