"""The symbols and text of one tree, looked up by path, name or word, and cached on disk by blob."""

import hashlib
import json
import math
import sqlite3
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, TypeVar

from ruchat.code.languages import family_of
from ruchat.code.words import IDENTIFIER, identifiers, words
from ruchat.core.errors import ForbiddenPathError
from ruchat.core.repository import Files, basename, is_test_path
from ruchat.core.symbols import Symbol, Syntax
from ruchat.core.text import plain_text, split_lines

_FILE = "symbols-1.db"  # a change to what is extracted needs a new name
_BATCH = 200
_SCHEMA = """
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS blobs (id INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS symbols (id INTEGER PRIMARY KEY, rows TEXT NOT NULL);
CREATE VIRTUAL TABLE IF NOT EXISTS terms
    USING fts5(defines, uses, words, content='', tokenize="unicode61 tokenchars '_'");
"""
_UNAVAILABLE = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_FULL")

MAX_BYTES = 1_000_000
WINDOW_LINES = 40
_MINIFIED_LINE = 300  # the average; one long line of data does not make a file minified
_FIELDS = ("name", "kind", "start", "body", "end", "is_test")

_MAX_FILES = 30
_MAX_WORDS = 80
_IN_NAME, _IN_TEXT, _IN_PLACE = 1.0, 0.55, 0.4

Column = Literal["defines", "uses", "words"]
T = TypeVar("T")


@dataclass(frozen=True)
class CachedBlob:
    rows: list[list[Any]]
    defines: Iterable[str] = ()
    uses: Iterable[str] = ()
    words: Iterable[str] = ()


class SymbolCache:
    """Fills itself on demand. A damaged file is replaced; one that cannot be written gives way to memory."""

    def __init__(
        self, folder: Path, blobs: Mapping[int, object], describe: Callable[[int], CachedBlob]
    ) -> None:
        self._path = folder / _FILE
        self._blobs = blobs
        self._describe = describe
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._complete = False

    def rows(self, blob: int) -> list[list[Any]]:
        def read(db: sqlite3.Connection) -> list[list[Any]]:
            query = "SELECT rows FROM symbols WHERE id = ?"
            if (found := db.execute(query, (blob,)).fetchone()) is None:
                return self._add(db, [blob])[blob].rows
            return list(json.loads(found[0]))

        return self._healing(read)

    def search(self, column: Column, terms: Iterable[str], *, ranked: bool = False) -> list[int]:
        """The blobs that hold any of the terms; if ranked, those with rare terms come first."""
        quoted = " OR ".join('"' + term.replace('"', '""') + '"' for term in sorted(terms))
        query = "SELECT rowid FROM terms WHERE terms MATCH ?" + (" ORDER BY rank, rowid" if ranked else "")

        def read(db: sqlite3.Connection) -> list[int]:
            self._fill(db)
            return [blob for (blob,) in db.execute(query, (f"{column}: ({quoted})",)) if blob in self._blobs]

        return self._healing(read) if quoted else []

    def _fill(self, db: sqlite3.Connection) -> None:
        if not self._complete:
            missing = sorted(self._blobs.keys() - {blob for (blob,) in db.execute("SELECT id FROM blobs")})
            for at in range(0, len(missing), _BATCH):
                self._add(db, missing[at : at + _BATCH])
            self._complete = True

    def _add(self, db: sqlite3.Connection, blobs: list[int]) -> dict[int, CachedBlob]:
        entries = {blob: self._describe(blob) for blob in blobs}  # parse first, to hold the lock briefly
        with db:
            for blob, entry in entries.items():
                if db.execute("INSERT OR IGNORE INTO blobs VALUES (?)", (blob,)).rowcount:
                    db.execute("INSERT INTO symbols VALUES (?, ?)", (blob, json.dumps(entry.rows)))
                    db.execute(
                        "INSERT INTO terms (rowid, defines, uses, words) VALUES (?, ?, ?, ?)",
                        (blob, " ".join(entry.defines), " ".join(entry.uses), " ".join(entry.words)),
                    )
        return entries

    def _healing(self, action: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            for _ in range(2):
                try:
                    return action(self._db or self._open(self._path))
                except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
                    if self._db:
                        self._db.close()
                    self._db = None
                    if getattr(error, "sqlite_errorname", "").startswith(_UNAVAILABLE) or not self._discard():
                        break
            return action(self._open(None))

    def _open(self, path: Path | None) -> sqlite3.Connection:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError:
            path = None
        self._complete = False
        self._db = sqlite3.connect(
            path or ":memory:", timeout=30, check_same_thread=False, isolation_level="IMMEDIATE"
        )
        weakref.finalize(self, self._db.close)
        self._db.executescript(_SCHEMA)
        return self._db

    def _discard(self) -> bool:
        try:
            for suffix in ("", "-journal"):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        except OSError:
            return False
        return True


class Catalog:
    """Reflects the tree as it was at first use: make a new one after an edit."""

    def __init__(self, files: Files, syntax: Syntax, cache_dir: Path, start: str = "") -> None:
        self.files = files
        self.start = start  # the folder that the user was in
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

    def breaks(self, path: str, text: str) -> bool:
        """Whether a new text of a file has more syntax errors than it has now."""
        return len(self.syntax.problems(path, text)) > len(self.syntax.problems(path, self.text(path)))

    def named(self, file_name: str) -> Sequence[str]:
        """The paths that end in a file name or a longer tail."""
        same = self._by_file_name.get(basename(file_name), [])
        found = [path for path in same if f"/{path}".endswith(f"/{file_name}")]
        return list(filter(self.is_near, found)) or found

    def is_near(self, path: str) -> bool:
        return not self.start or path.startswith(f"{self.start}/")

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.paths):
            found[basename(path)].append(path)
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

    def _describe(self, key: int) -> CachedBlob:
        path = self._keys[key][0]
        data = self._read(path)
        text = plain_text(data) if len(data) <= MAX_BYTES else None
        if not text or is_minified(text):
            return CachedBlob([])
        defined = self.syntax.definitions(path, text)
        count = text.count("\n") + (not text.endswith("\n"))
        symbols = defined or [
            window(path, start, min(start + WINDOW_LINES - 1, count))
            for start in range(1, count + 1, WINDOW_LINES)
        ]
        used = " ".join(identifiers(text))
        return CachedBlob(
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


def lexical_scores(
    catalog: Catalog, wanted: Set[str], paths: Sequence[str] = (), *, tests: bool = False
) -> dict[Symbol, float]:
    """The share of the description that a symbol matches, rare words counting most."""
    wanted = set(sorted(wanted, key=lambda word: (-len(word), word))[:_MAX_WORDS])
    if not paths:
        found = [p for p in catalog.search("words", wanted, ranked=True) if tests or not is_test_path(p)]
        # Prose matches prose so readily that documents would crowd out the code.
        paths = [p for p in found if family_of(p)][:_MAX_FILES] + [p for p in found if not family_of(p)][:5]
    symbols = [symbol for path in paths for symbol in catalog.symbols(path) if tests or not symbol.is_test]
    matched = {symbol: _strengths(catalog, symbol, wanted) for symbol in symbols}
    spread = Counter(word for strengths in matched.values() for word in strengths)
    rarity = {word: math.log(1 + len(symbols) / count) for word, count in spread.items()}
    total = sum(rarity.values()) + 0.3 * len(wanted - rarity.keys())
    return {
        symbol: sum(rarity[word] * strength for word, strength in sorted(strengths.items())) / total
        for symbol, strengths in matched.items()
        if strengths
    }


def _strengths(catalog: Catalog, symbol: Symbol, wanted: Set[str]) -> dict[str, float]:
    end = max(symbol.body - 1, symbol.start) if symbol.kind == "class" else symbol.end
    text = words("".join(catalog.lines(symbol.path)[symbol.start - 1 : end]))
    name = words(symbol.short_name) if symbol.kind != "lines" else set()
    place = words(f"{symbol.path.rpartition('.')[0]} {owner_of(symbol)}")
    # A long text holds many words by chance, and half a name is weaker than all of it.
    in_text = _IN_TEXT / (1 + len(text) / 150)
    in_name = _IN_TEXT + (_IN_NAME - _IN_TEXT) * len(name & wanted) / max(len(name), 1)
    strengths = dict.fromkeys(place & wanted, _IN_PLACE)
    strengths |= {word: in_text + strengths.get(word, 0) / 3 for word in text & wanted}
    return strengths | dict.fromkeys(name & wanted, in_name)
