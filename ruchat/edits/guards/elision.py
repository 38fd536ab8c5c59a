"""Recognises a remark that stands in for code, such as "rest unchanged"."""

import re
from collections import Counter

from ruchat.core.symbols import Syntax
from ruchat.core.text import regex
from ruchat.edits.changes import Change
from ruchat.edits.document import RefusedError, indent_of, lines_of
from ruchat.edits.outline import COMMENT
from ruchat.edits.paths import suffix

_THINGS = (
    r"(code|file|functions?|methods?|class(es)?|implementation|logic|imports?|body|tests?"
    r"|content|lines|module"
    r"|definitions|fields|sections?|document|config\w*|settings|cases)"
)
_SAME = r"(unchanged|the same|as (before|is|above|it was)|omitted|not shown|unmodified|untouched)"
_STAYS = r"((is|are|remains?|stays?|left|kept) )?"
_DOTS = r"(\.{3}|…)"
_REMARK = regex(
    rf"{_DOTS}$|{_DOTS}.*{_DOTS}$"
    rf"|{_DOTS} ?\(?(the )?(rest|existing|other|more|previous|remaining|same|unchanged|etc"
    rf"|and so on|keep|{_THINGS})\b"
    rf"|(keep |leave )?(all )?(the |your )?(rest|remainder|everything else)( of (the |your "
    rf"|this )?(\w+ )?{_THINGS})?"
    rf",? ?\(?{_STAYS}{_SAME}"
    rf"|(the )?(rest|remainder) of (the |your |this )?(\w+ )?{_THINGS}( (goes )?here)?\W*$"
    rf"|(keep )?(all )?(the |your )?(existing|previous|original|other|remaining|same"
    rf"|unchanged) (\w+ )?{_THINGS}"
    rf"( (go(es)? )?here| {_STAYS}{_SAME})?\W*$"
    rf"|({_THINGS} )?{_STAYS}(same as before|{_SAME})\W*$|.*\b(omitted|truncated) for brevity"
    rf"|no changes? (here|below|above)"
)
_OPENER = regex(r"(?:^|\s)(?:#+|//+|\{?/\*+|<!--|--)\s*[(\[]?|^[(\[]|^(?=\.{3}|…)")
_ALONE = regex(r"pass\b|[^\w\s'\"]")
_DECLARES = regex(r"@(\w+\.)?(overload|abstract\w+)|\bProtocol\b")
_DOTTED = (".pyi", ".yaml", ".yml")
_LONG_GAP = 4
_CLOSER = regex(r"\s*(\*/\}?|-->|[)\]])$")


def is_elision(line: str) -> bool:
    text = line.strip()[:300].lower()
    opener = _OPENER.search(text)
    if not opener or re.match(r"[(\[]?\.{3}\w", text) or text[: opener.start()].count('"') % 2:
        return False  # no comment, a spread, or a string
    if text[0] in "([" and " " not in text and text not in ("[...]", "(...)"):
        return False
    return _REMARK.match(_CLOSER.sub("", text[opener.end() :])) is not None


def check_elision(change: Change, syntax: Syntax) -> None:
    """A remark stands in for code only where code went missing in its place."""
    known, lines = set(map(str.strip, lines_of(change.old))) - {"..."}, lines_of(change.new)
    suspects = {line for line in +change.balance if is_elision(line) and line.strip() not in known}
    kept = set(map(str.strip, lines))
    for was, numbers in change.hunks() if suspects else ():
        old = [line for line in was if _is_code(line)]
        written = [
            at
            for at in numbers
            if _is_code(lines[at]) and not (lines[at] in suspects and _ALONE.match(lines[at].strip()))
        ]
        if not any(line not in kept for line in old) and len(old) <= len(written):
            continue
        for at in (at for at in numbers if lines[at] in suspects):
            depth, is_alone = len(indent_of(lines[at])), _ALONE.match(lines[at].strip())
            goes_on = any(
                later > at and len(indent_of(lines[later])) >= depth
                for later in written[: 1 + sum(each < at for each in written)]
            )
            is_gap = len(written) < len(old) or (is_alone and not goes_on)
            if is_gap and not (
                lines[at].strip() == "..." and _is_meant(change, at + 1, len(old) - len(written), syntax)
            ):
                raise _elided(change, lines[at])


def check_any_remark(change: Change) -> None:
    """For a small model's code, where such a remark is never meant, even in place of a stub."""
    old, new = (Counter(map(str.strip, lines_of(text))) for text in (change.old, change.new))
    for line in new - old if old - new else ():
        if is_elision(line) and not (line == "..." and suffix(change.path) in _DOTTED):
            raise _elided(change, line)


def _elided(change: Change, line: str) -> RefusedError:
    what = f"`{line.strip()[:120]}` stands in for code in {change.path}."
    return RefusedError("elided", f"{what} Write the code out in full.")


def _is_code(line: str) -> bool:
    return line.strip() not in ("", "pass", "...") and not COMMENT.match(line)


def _is_meant(change: Change, line: int, missing: int, syntax: Syntax) -> bool:
    """Whether three dots are a body of their own, or text: a doctest's, a document's, a string's."""
    if suffix(change.path) in _DOTTED:
        return True
    lines = lines_of(change.new)
    above = "\n".join(lines[: line - 1])
    if not syntax.language(change.path) or above.count('"""') % 2:
        return missing < _LONG_GAP or ">>>" in above.rpartition("\n\n")[2]
    around = [each for each in syntax.definitions(change.path, change.new) if each.start <= line <= each.end]
    heads = " ".join(" ".join(lines[each.start - 1 : each.body - 1]) for each in around)
    is_body = bool(around) and around[-1].body >= line == around[-1].end and suffix(change.path) == ".py"
    earlier = {each.name for each in syntax.definitions(change.path, change.old)}
    return is_body and (around[-1].name not in earlier or _DECLARES.search(heads) is not None)
