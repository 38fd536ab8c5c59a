"""Replaces a quoted piece of a file, which may begin and end in the middle of a line."""

import re

from ruchat.edits.document import Document, lines_of
from ruchat.edits.matching import ambiguous, find, no_match, splice_for


def replace_exactly(document: Document, old: str, new: str) -> bool:
    """False unless the text occurs once."""
    text = document.text if document.final_newline else document.text.removesuffix("\n")
    if text.count(old) == 1:
        document.write(text.replace(old, new))
    return text.count(old) == 1


def replace_loosely(path: str, document: Document, old: str, new: str) -> None:
    """As a SEARCH block does, once the quote has been widened to whole lines."""
    if old.strip() and not find(document, lines_of(old)):
        old, new = _widened(path, document, old, new)
    splice = splice_for(path, document, lines_of(old), lines_of(new)) if old.strip() else None
    if splice is None:
        raise no_match(path, document, lines_of(old))
    document.apply(splice)


def _widened(path: str, document: Document, old: str, new: str) -> tuple[str, str]:
    text = document.text
    rows = (r"[ \t]+".join(map(re.escape, line.split())) for line in lines_of(old) if line.strip())
    pattern = re.compile(r"[ \t]*\n\s*".join(rows))
    if len(lines_of(old.strip())) == len(lines_of(new.strip()) or [""]) == 1 and old.strip() in text:
        return old, new  # within one line, where a block can tell a word from part of one
    if not (first := pattern.search(text)):
        return old, new
    if second := pattern.search(text, first.end()):
        starts = [text.count("\n", 0, found.start()) for found in (first, second)]
        raise ambiguous(path, document, [(start, start + len(lines_of(old))) for start in starts])
    head = text[text.rfind("\n", 0, first.start()) + 1 : first.start()]
    tail = text[first.end() : text.find("\n", first.end())]
    if head.strip():
        old, new = head + old.lstrip(), head + new.lstrip()
    if tail.strip():
        old, new = old.rstrip() + tail, new.rstrip() + tail
    return old, new
