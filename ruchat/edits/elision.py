"""Recognises a remark that stands in for code, such as "rest unchanged"."""

import re

from ruchat.core.regex import regex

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
_CLOSER = regex(r"\s*(\*/\}?|-->|[)\]])$")


def is_elision(line: str) -> bool:
    text = line.strip()[:300].lower()
    opener = _OPENER.search(text)
    if not opener or re.match(r"[(\[]?\.{3}\w", text) or text[: opener.start()].count('"') % 2:
        return False  # no comment, a spread, or a string
    if text[0] in "([" and " " not in text and text not in ("[...]", "(...)"):
        return False
    return _REMARK.match(_CLOSER.sub("", text[opener.end() :])) is not None
