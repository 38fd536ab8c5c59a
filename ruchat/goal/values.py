"""Literals, as people write them in any language and as programs print them."""

import math
import re
from collections.abc import Iterator
from typing import Literal

from ruchat.code.references import closing_bracket
from ruchat.core.text import regex

Shape = Literal["list", "text", "number", "truth", "nothing", "error", "other"]

STRING = r"""(?<!\w)(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'(?!\w))"""
NUMBER = r"(?<![\w.])-?\d+(?:\.\d+)?(?!\w|\.\d)"
_WORD = r"\b(?:[Tt]rue|[Ff]alse|None|null|nil|undefined|NaN|[A-Z]\w*(?:Error|Exception))\b"
_SCALAR = regex(f"{STRING}|{NUMBER}|{_WORD}")
_LITERAL = regex(
    r"`([^`\n]+)`|[\u201c\u201e\u00ab] ?([^\n\u201c\u201d\u00bb]{0,200}?) ?[\u201c\u201d\u00bb]"
    rf"|[\[{{(]|{_SCALAR.pattern}"
)
_WRAPPED = regex(r"(?:Some|Ok|Decimal|np\.\w+)\((.*)\)|(.*?) <nil>")
_NOTHING = ("None", "null", "nil", "undefined", "NaN")
_SCRIPTS_MEET = regex(rf"({STRING})|(?<=[\u2e80-\ud7ff])(?=[!-~])|(?<=[!-~])(?=[\u2e80-\ud7ff])")
_SHORTEST_TEXT = 3


def spaced(text: str) -> str:
    """Chinese, Japanese and Korean run straight on into a name or a number."""
    return _SCRIPTS_MEET.sub(lambda found: found[1] or " ", text)


def is_spelt_out(value: str, text: str) -> bool:
    """Whether a string stands in the text as a program prints it, with no quotes."""
    content = _bare(value)[1:-1].replace("\\n", "\n").strip() if shape_of(value) == "text" else ""
    return len(content) >= _SHORTEST_TEXT and bool(re.search(rf"(?<!\w){re.escape(content)}(?!\w)", text))


def holds(got: str, written: str) -> bool:
    """Whether the written value is the result, or a part of it."""
    if shape_of(written) == "number":
        return any(_is_same_scalar(each, written) for each in re.findall(NUMBER, got))
    theirs, ours = (_SCALAR.findall(_bare(each)) for each in (written, got))
    runs = (ours[start : start + len(theirs)] for start in range(len(ours) - len(theirs) + 1))
    return is_spelt_out(written, got) or any(run and all(map(_is_same_scalar, run, theirs)) for run in runs)


def literals_in(text: str) -> Iterator[str]:
    position = 0
    while found := _LITERAL.search(text, position):
        position = found.end()
        if found[0] in "[{(":
            end = closing_bracket(text[: position + 400], position)
            whole = text[found.start() : end + 1] if end is not None else "x"
            is_data = not re.search(r"[^\W\d]|\.\.\.", re.sub(r"\w+:", "", _SCALAR.sub("", whole)))
            if end is not None and is_data and (found[0] != "(" or "," in whole):
                position = end + 1
                yield whole
        elif (quoted := found[1] or found[2]) is not None:
            is_literal = found[1] and list(literals_in(quoted)) == [quoted]
            yield quoted if is_literal else f'"{quoted}"'
        else:
            yield found[0]


def _bare(value: str) -> str:
    wrapped = _WRAPPED.fullmatch(value := value.strip())
    if wrapped and value.startswith("Decimal"):
        return wrapped[1].strip("'")
    return (wrapped[1] or wrapped[2] or "") if wrapped else value


def shape_of(value: str) -> Shape:
    value = _bare(value)
    shapes: dict[Shape, object] = {
        "text": re.fullmatch(STRING, value),
        "number": re.fullmatch(NUMBER, value),
        "truth": value.lower() in ("true", "false"),
        "nothing": value in (*_NOTHING, "<nil>"),
        "error": re.match(r"\w*(Error|Exception)\b|panic", value),
        "list": value.endswith(("]", "}", ")")),
    }
    return next((shape for shape, fits in shapes.items() if fits), "other")


def is_same_value(got: str, written: str) -> bool:
    """Brackets and quotes may be those of another language, and a long fraction may be rounded."""
    if shape_of(got) != shape_of(written):
        return False
    if shape_of(got) == "error":
        return got.partition(":")[0] == written.partition(":")[0]
    ours, theirs = (_SCALAR.findall(_bare(each)) for each in (got, written))
    return len(ours) == len(theirs) and all(map(_is_same_scalar, ours, theirs))


def _is_same_scalar(got: str, written: str) -> bool:
    if re.fullmatch(NUMBER, got) and re.fullmatch(NUMBER, written):
        places = len(written.partition(".")[2])
        rounded = round(float(got), places) if places > 1 else float(got)
        return math.isclose(float(got), float(written)) or rounded == float(written)
    if got[0] in "\"'" and written[0] in "\"'":
        return re.sub(r"\\(['\"])", r"\1", got[1:-1]) == re.sub(r"\\(['\"])", r"\1", written[1:-1])
    return got.lower() == written.lower() or {got, written} <= set(_NOTHING[:-1])
