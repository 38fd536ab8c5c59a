"""The open items of a Markdown checklist, as people type it."""

from collections import Counter
from dataclasses import dataclass, field

from ruchat.core.regex import regex

_ITEM = regex(
    r"(?P<indent>\s*)(?P<bullet>[-*+\u2022\u2013\u2014](?:\s+|(?=\[))|\d{1,4}[.)](?:\s+|(?=\[)))?"
    r"(?:\\?\[\s*(?P<mark>[^\s\]\\]?)\ufe0f?\s*\\?\](?!\()\s*|(?P<box>[\u2610\u2611\u2612\u2705])\ufe0f?\s*)?(?P<text>.*)"
)
_FENCE = regex(r"\s*(`{3,}|~{3,})[^`]*")
_RULE = regex(r"\s*([-*_])(\s*\1){2,}\s*")
_COMMENT = regex(r"(?ms)^[ \t]*<!--.*?(?:-->|\Z)|[ \t]<!--[^\n`]{0,500}?-->")
_COLOUR = regex(r"\x1b\[[\d;]*m")
_QUOTE = regex(r"^(?: {0,3}> ?)+")
_OPEN_MARKS = ("", "_", "\u2610")


@dataclass
class _Item:
    indent: int
    is_open: bool
    lines: list[str]
    parent: "_Item | None"
    heading: str
    children: list["_Item"] = field(default_factory=list)

    @property
    def holds_work(self) -> bool:
        return any((each.is_open and each.lines[0]) or each.holds_work for each in self.children)

    @property
    def goal(self) -> str:
        own = "\n".join(self.lines).strip()
        return f"{self.parent.goal.rstrip(':')}: {own}" if self.parent and self.parent.goal else own


def open_items(markdown: str) -> list[str]:
    """An item with open items of its own is their heading. A file with no boxes is read as a plain list."""
    text = _COMMENT.sub("", _COLOUR.sub("", markdown).replace("\r", "\n"))
    lines = [_QUOTE.sub("", line).replace("\xa0", " ").expandtabs(4).rstrip() for line in text.split("\n")]
    items = _items(lines, boxes=True) or _items(lines, boxes=False)
    items = [each for each in items if each.is_open and each.lines[0] and not each.holds_work]
    # Under two headings, the same words are two tasks.
    places = Counter(goal for goal, _ in {(each.goal.casefold(), each.heading) for each in items})
    return [
        f"{each.heading}: " * bool(each.heading and places[each.goal.casefold()] > 1) + each.goal
        for each in items
    ]


def _items(lines: list[str], *, boxes: bool) -> list[_Item]:
    items: list[_Item] = []
    current: _Item | None = None
    fence, heading, follows_directly = "", "", False
    for line in lines:
        found, indent = _ITEM.fullmatch(line), len(line) - len(line.lstrip())
        assert found
        mark = found["box"] or found["mark"]
        is_item = (
            mark is not None and (found["bullet"] or not mark.isdigit())
            if boxes
            else found["bullet"] and not indent
        )
        is_code = bool(fence)
        if (marks := _FENCE.fullmatch(line)) and marks[1].startswith(fence):
            fence, is_code = "" if fence else marks[1], True
        if is_item and not is_code and not _RULE.fullmatch(line):
            while current and current.indent + 1 >= indent:
                current = current.parent
            is_open = (mark or "") in _OPEN_MARKS and not found["text"].startswith("~~")
            items.append(current := _Item(indent, is_open, [found["text"].strip()], current, heading))
            if current.parent:
                current.parent.children.append(current)
        elif current and line and indent > current.indent:
            _extend(current, line, is_wrapped=follows_directly and not (is_code or found["bullet"]))
        elif line:
            current, heading = None, line.strip("# :") if line.startswith("#") and not is_code else heading
        follows_directly = bool(line) and not is_code
    return items


def _extend(item: _Item, line: str, *, is_wrapped: bool) -> None:
    if is_wrapped:
        item.lines[-1] += f" {line.strip()}"
    else:
        item.lines.append(line[item.indent :].removeprefix("  "))
