"""Reads the file names in a reply, however they are dressed up."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from ruchat.core.repository import basename
from ruchat.core.text import regex

MAX_PATH_LENGTH = 400

_EXTENSION = regex(
    r"\.(pyi?|[cm]?[jt]sx?|rs|go|java|kt|[ch](pp|xx)?|cc|hh|cs|rb|php|swift|sh|sql|html?|s?css|vue|xml"
    r"|md|rst|txt|json|toml|ya?ml|ini|cfg|conf|csv|lock|mod|mk|env|pem|key)$"
)
_WORD = regex(r"[^\s`'\"*<>()\[\]{},;:=|]+")
_COMMENT = regex(r"\s*(#|//|/\*|<!--|--|;)")
_CAPTION = regex(
    r"(?i)in|the|file(name|path)?|path|title|name|new|updated?|fixed|modified|create|[-#>/!]+|\d+\.?"
)
_PROSE = regex(r"(?i)\.(md|mdx|markdown|rst|txt|adoc|tex)$|^(readme|licen[sc]e|changelog|notice|authors)$")
_TEST_DATA = regex(
    r"(^|/)(testdata|__fixtures__|(tests?|spec)/(.*/)?(fixtures?|data|cases|samples?|resources))/"
)
_TEST_FILE = regex(r"(?i)(\b|_)(tests?|spec)(\b|_)")


@dataclass(frozen=True)
class Label:
    path: str
    firm: bool = True  # False for a name that a sentence merely mentions


def is_prose(path: str) -> bool:
    return _PROSE.search(basename(path)) is not None


def is_test_data(path: str) -> bool:
    """Such a file may be wrong on purpose."""
    return _TEST_DATA.search(path) is not None


def suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def normalized(path: str) -> str:
    cleaned = re.sub(r"/(\.?/)+", "/", path.replace("\\", "/"))
    return cleaned.removeprefix("./")


def escapes(path: str) -> bool:
    parts = path.replace("\\", "/").lower().split("/")
    outside = re.match(r"[/\\]|~/|[A-Za-z]:[/\\]", path) or {"..", ".git"} & set(parts)
    return (
        bool(outside)
        or not path
        or len(path) > MAX_PATH_LENGTH
        or re.search("[\0\ud800-\udfff]", path) is not None
    )


def label_in(line: str, planned: Sequence[str]) -> Label | None:
    """The file that a heading, a caption or a sentence names."""
    if len(line) > MAX_PATH_LENGTH:
        return None
    words = _words(line, planned)
    named = [word for word in words if _names_file(word, planned)]
    if len(named) == 1 and all(word in named or _CAPTION.fullmatch(word) for word in words):
        return Label(named[0])
    fitting = {word for word in named if basename(normalized(word)) in map(basename, planned)}
    if len(fitting) == 1:
        word = fitting.pop()
        return Label(word, firm=escapes(word))
    introduces = named and named[-1] == words[-1] and line.rstrip("*` ").endswith(":")
    if introduces and _EXTENSION.search(named[-1]) and not _TEST_FILE.search(named[-1]):
        return Label(named[-1])
    return None


def label_inside(line: str, planned: Sequence[str]) -> Label | None:
    """The file that the first line of a fence names, alone or in a comment."""
    label = label_in(line, planned)
    if label is None or not label.firm or line.startswith(("#!", "---")):
        return None
    is_planned = basename(label.path) in map(basename, planned)
    if _COMMENT.match(line):
        return label if is_planned or _EXTENSION.search(label.path) else None
    bare = re.sub(r"(?i)^(file|path): *", "", line.strip()).removesuffix(":")
    return label if bare == label.path and (is_planned or _EXTENSION.search(bare)) else None


def _words(line: str, planned: Sequence[str]) -> list[str]:
    # Planned names may hold the spaces and marks that otherwise end a word.
    odd = {name for path in planned for name in (path, basename(path)) if not _WORD.fullmatch(name)}
    whole = "".join(rf"[\w./\\-]*{re.escape(name)}|" for name in sorted(odd, key=len, reverse=True))
    words = re.findall(rf"{whole}[A-Za-z]:[/\\]\S+|{_WORD.pattern}", line)
    return [re.sub(r"^(_+)(.+\.\w*[^\W_])\1$", r"\2", word.rstrip(".!?") or word) for word in words]


def _names_file(word: str, planned: Sequence[str]) -> bool:
    if any(word == basename(path) for path in planned):
        return True
    own_kind = suffix(word) and suffix(word) in map(suffix, planned)
    return bool(own_kind or _EXTENSION.search(word) or re.search(r"[\w.][/\\][\w.]|^\.\w+$", word))
