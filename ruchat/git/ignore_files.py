"""`.ruchatignore` as people save it. git reads only tidy UTF-8, and passes over the rest in silence."""

import codecs
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ruchat.config.files import read_text
from ruchat.core.errors import UsageError
from ruchat.core.repository import basename
from ruchat.core.text import regex

IGNORE_FILE = ".ruchatignore"
_MEANT = regex(r"[._]?ruchat[._-]?ignore(\.txt)?", re.I)


def is_ignore_file(path: str) -> bool:
    return _MEANT.fullmatch(basename(path)) is not None


@contextmanager
def private_rules(root: Path, folders: Iterable[str], *, must_read: bool) -> Iterator[Path | None]:
    """A folder that holds only tidy copies of the rules in these folders. None where there are no rules."""
    found = {folder: _rules_in(f"{root}/{folder}", must_read) for folder in folders}
    if not any(found.values()):
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="ruchat-rules-") as copy:
        for folder, rules in ((folder, rules) for folder, rules in found.items() if rules):
            Path(copy, folder).mkdir(parents=True, exist_ok=True)
            Path(copy, folder, IGNORE_FILE).write_text("\n".join(rules), encoding="utf-8")
        yield Path(copy)


def _rules_in(folder: str, must_read: bool) -> list[str]:
    names: list[str] = []
    with suppress(OSError):
        names = [name for name in os.listdir(folder) if "ignore" in name.lower()]  # noqa: PTH208
    files = [Path(folder, name) for name in sorted(names)]
    rules = []
    for file in (each for each in files if is_ignore_file(each.name) or _is_utf_16_gitignore(each)):
        if file.is_file():
            rules += [each for line in read_text(file).splitlines() for each in (line, _as_meant(line))]
        elif must_read:
            raise UsageError(f"{file} is no readable file, so its rules are unknown.", "Mend or remove it.")
    return rules


def _is_utf_16_gitignore(file: Path) -> bool:
    with suppress(OSError):
        is_there = file.name == ".gitignore" and file.is_file()
        return is_there and file.read_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return False


def _as_meant(line: str) -> str:
    """Without stray space, a remark or `./`, and with Windows' separators turned round. Never a `!`."""
    rule = re.sub(r"\\(?=[\w.]|$)", "/", re.sub(r"\s#.*", "", line).strip())
    return "" if rule.startswith("!") else re.sub(r"^\./", "/", rule)
