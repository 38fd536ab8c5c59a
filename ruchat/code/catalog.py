"""The symbols and text of one tree, looked up by path, name or word."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from ruchat.code.cache import Column, Entry, SymbolCache
from ruchat.core.errors import ForbiddenPathError
from ruchat.core.files import Files, is_test_path
from ruchat.core.symbols import Symbol, Syntax
from ruchat.core.text import plain_text, split_lines
from ruchat.core.words import IDENTIFIER, identifiers, words

MAX_BYTES = 1_000_000
WINDOW_LINES = 40
_MINIFIED_LINE = 300  # the average; one long line of data does not make a file minified
_FIELDS = ("name", "kind", "start", "body", "end", "is_test")


class Catalog:
    """Reflects the tree as it was at first use: make a new one after an edit."""

    def __init__(self, files: Files, syntax: Syntax, cache_dir: Path) -> None:
        self.files = files
        self.syntax = syntax
        self._cache_dir = cache_dir
        self._symbols: dict[str, tuple[Symbol, ...]] = {}
        self._found: dict[str, tuple[Symbol, ...]] = {}
        self.lines = lru_cache(maxsize=256)(self._read_lines)

    @cached_property
    def paths(self) -> dict[str, str]:
        """Every path, with its blob id."""
        return dict(self.files.blobs())

    def text(self, path: str) -> str:
        """With LF endings; empty for a missing or binary file."""
        return "".join(self.lines(path))

    def source(self, symbol: Symbol) -> str:
        return "".join(self.lines(symbol.path)[symbol.start - 1 : symbol.end])

    def symbols(self, path: str) -> Sequence[Symbol]:
        """Definitions; windows of lines where there are none; nothing for a binary, huge or minified file."""
        if path not in self._symbols:
            rows = self._cache.rows(self._key(path)) if path in self.paths else []
            self._symbols[path] = tuple(
                Symbol(path=path, **dict(zip(_FIELDS, row, strict=True))) for row in rows
            )
        return self._symbols[path]

    def find(self, name: str) -> Sequence[Symbol]:
        """Definitions by short or qualified name, or by label."""
        if name not in self._found:
            path, _, rest = name.partition(":")
            wanted = rest.lstrip(":") if path in self.paths and rest else name
            paths = [path] if wanted != name else self.search("defines", IDENTIFIER.findall(name)[-1:])
            dotted = wanted.replace("::", ".")
            self._found[name] = tuple(
                symbol
                for path in paths
                for symbol in self.symbols(path)
                if symbol.name == wanted or f".{symbol.name}".endswith(f".{dotted}")
            )
        return self._found[name]

    def at(self, path: str, line: int) -> Symbol | None:
        """The innermost symbol that holds a line."""
        return next((s for s in reversed(self.symbols(path)) if s.start <= line <= s.end), None)

    def search(self, column: Column, terms: Iterable[str], *, ranked: bool = False) -> list[str]:
        """The files that define, use or speak of any of the terms, whatever their case."""
        paths = [path for key in self._cache.search(column, terms, ranked=ranked) for path in self._keys[key]]
        return paths if ranked else sorted(paths)

    def named(self, file_name: str) -> Sequence[str]:
        """The paths that end in a file name or a longer tail."""
        same = self._by_file_name.get(file_name.rpartition("/")[2], [])
        return [path for path in same if f"/{path}".endswith(f"/{file_name}")]

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.paths):
            found[path.rpartition("/")[2]].append(path)
        return found

    @cached_property
    def _keys(self) -> dict[int, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.paths):
            found[self._key(path)].append(path)
        return found

    @cached_property
    def _cache(self) -> SymbolCache:
        return SymbolCache(self._cache_dir, self._keys, self._describe)

    def _key(self, path: str) -> int:
        """Everything that a file's symbols depend on: its bytes, its language, and whether it is a test."""
        facts = f"{self.paths[path]} {path.rpartition('.')[2]} {is_test_path(path)}"
        return int.from_bytes(hashlib.blake2b(facts.encode(errors="replace"), digest_size=7).digest())

    def _read(self, path: str) -> bytes:
        try:
            return self.files.read(path) or b""
        except ForbiddenPathError:
            return b""

    def _read_lines(self, path: str) -> Sequence[str]:
        return split_lines(plain_text(self._read(path)) or "")

    def _describe(self, key: int) -> Entry:
        path = self._keys[key][0]
        data = self._read(path)
        text = plain_text(data) if len(data) <= MAX_BYTES else None
        if not text or is_minified(text):
            return Entry([])
        defined = self.syntax.definitions(path, text)
        count = text.count("\n") + (not text.endswith("\n"))
        symbols = defined or [
            window(path, start, min(start + WINDOW_LINES - 1, count))
            for start in range(1, count + 1, WINDOW_LINES)
        ]
        used = " ".join(identifiers(text))
        return Entry(
            rows=[[getattr(symbol, field) for field in _FIELDS] for symbol in symbols],
            defines=identifiers(" ".join(symbol.name for symbol in defined)),
            uses=[used] if self.syntax.language(path) else [],
            words=words(used),
        )


def is_minified(text: str) -> bool:
    return len(text) > 2000 and len(text) > _MINIFIED_LINE * (text.count("\n") + 1)


def window(path: str, start: int, end: int) -> Symbol:
    return Symbol(path=path, name=f"lines {start}-{end}", kind="lines", start=start, body=start, end=end)


def owner_of(symbol: Symbol) -> str:
    """The short name of the class, or other container, that a symbol is in."""
    return symbol.name.rpartition(".")[0].rpartition(".")[2]


def in_tests(symbol: Symbol) -> bool:
    return symbol.is_test or is_test_path(symbol.path)


def position(symbol: Symbol) -> tuple[str, int, str]:
    return symbol.path, symbol.start, symbol.name
