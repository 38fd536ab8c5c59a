"""Chooses where a new definition goes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ruchat.core.symbols import Symbol
from ruchat.core.text import regex
from ruchat.edits.document import RefusedError, Splice, move, text_of
from ruchat.edits.outline import COMMENT, Part, walk
from ruchat.goal.permissions import Permissions, mentions

_EPILOGUE = regex(
    r"if __name__\b|module\.exports\b|export (\{|default \w+;?$)|#\[cfg\(test\)\]|if \(require\.main"
)


@dataclass(frozen=True)
class Placer:
    lines: Sequence[str]
    parts: Sequence[Part]
    versions: Mapping[Part, Part]  # for each old definition, the reply's
    language: str
    unit: str | None

    def place(
        self, added: Sequence[tuple[Part, Part | None]], focus: Symbol | None, goal: Permissions
    ) -> list[Splice]:
        homes = {part: container or self._class_for(part, focus, goal) for part, container in added}
        users = self._first_users(homes) if added else {}
        free = sorted((part for part in homes if not homes[part]), key=lambda part: self._rank(part, homes))
        return [
            *(self._in_class(part, home) for part, home in homes.items() if home),
            *(
                self._before(part, users[part]) if part in users else self._at_top_level(part)
                for part in free
            ),
        ]

    def _rank(self, part: Part, added: Mapping[Part, object]) -> bool:
        """Keeps the reply's order, but for a function that another new one calls."""
        if part.symbol.kind != "function":
            return False
        return not any(other is not part and mentions(text_of(other.lines), part.name) for other in added)

    def _class_for(self, part: Part, focus: Symbol | None, goal: Permissions) -> Part | None:
        """The class of a new method that came without one."""
        owner = focus.name.rpartition(".")[0] if focus else ""
        is_focus = focus is not None and focus.short_name == part.name and bool(owner)
        in_java = self.language == "java" and part.symbol.kind != "class"
        if part.symbol.is_test and not part.takes_self and self.language == "rust" and not part.is_block:
            return next((block for block in self.parts if block.is_block and block.is_test), None)
        if "." in part.name or not (part.takes_self or part.needs_class or in_java or is_focus):
            return None
        classes = [
            old
            for old in walk(self.parts)
            if (old.is_block and " for " not in old.name and not old.is_test)
            or (self.language != "rust" and (old.symbol.kind == "class" or old.members))
        ]
        owners = [owner, focus.name if focus else "", *(old.name.rpartition(".")[0] for old in self.versions)]
        for name in owners:
            if found := [
                old
                for old in classes
                if name and (old.name == name or (old.is_block and mentions(old.name, name)))
            ]:
                return found[0]
        classes = [old for old in classes if goal.names(old.name.split()[-1])] or classes
        if len(classes) == 1:
            return classes[0]
        if not classes and not part.takes_self and not part.needs_class:
            return None
        raise RefusedError(
            "ambiguous", f"Show the new method `{part.name}` inside the class that it belongs to."
        )

    def _first_users(self, homes: Mapping[Part, Part | None]) -> dict[Part, Part]:
        """For each new helper, the first old top-level definition that needs it, if only through another."""
        code = {root: text_of(root.lines) for root in self.parts if not root.is_test}
        for old, new in [*self.versions.items(), *((home, part) for part, home in homes.items() if home)]:
            code[old.root] = code.get(old.root, "") + text_of(new.lines)
        users: dict[Part, Part] = {}
        waiting = [part for part, home in homes.items() if not home and not part.is_test]
        for root in self.parts:
            while used := [part for part in waiting if mentions(code.get(root, ""), part.name)]:
                users |= dict.fromkeys(used, root)
                code[root] += text_of([line for part in used for line in part.lines])
                waiting = [part for part in waiting if part not in users]
        return users

    def _neighbour(self, part: Part, among: Sequence[Part], before: bool) -> Part | None:
        """The old definition whose new version the reply puts next to this one."""
        beside = {
            new.start: old
            for old, new in self.versions.items()
            if new.source is part.source and (new.start < part.start) == before and old in among
        }
        return beside[max(beside) if before else min(beside)] if beside else None

    def _in_class(self, part: Part, home: Part) -> Splice:
        if home.members and home.members[-1].start > home.start:
            if anchor := self._neighbour(part, home.members, before=True):
                return self._after(part, anchor)
            if part.symbol.kind == "variable" or part.symbol.short_name in ("__init__", "constructor"):
                return self._before(part, home.members[0])
            return self._after(part, home.members[-1])
        lines = move(part.lines, home.indent + (self.unit or "    "), self.unit)
        last = self.lines[home.end - 1]
        if self.language == "python":
            is_stub = last.strip() in ("pass", "...")
            return Splice(home.end - is_stub, home.end, lines if is_stub else ["", *lines])
        if len(home.declaration) == 1:
            opening, _, closing = last.rpartition("}")
            return Splice(home.end - 1, home.end, [opening.rstrip(), *lines, f"{home.indent}}}{closing}"])
        return Splice(home.end - 1, home.end - 1, lines)

    def _at_top_level(self, part: Part) -> Splice:
        epilogue = next((at for at, line in enumerate(self.lines) if _EPILOGUE.match(line)), len(self.lines))
        if part.is_test and self.parts and (part.is_block or self.parts[-1].is_test):
            return self._after(part, self.parts[-1])
        earlier = [old for old in self.parts if old.end <= epilogue and not old.indent]
        if anchor := self._neighbour(part, earlier, before=True):
            return self._after(part, anchor)
        if anchor := self._neighbour(part, earlier, before=False):
            return self._before(part, anchor)
        if earlier:
            return self._after(part, earlier[-1])
        lines, gap = move(part.lines, "", self.unit), self._gap("")
        if epilogue < len(self.lines):
            return Splice(epilogue, epilogue, [*lines, *gap])
        return Splice(epilogue, epilogue, [*gap, *lines] if self.lines else lines)

    def _before(self, part: Part, anchor: Part) -> Splice:
        at = anchor.start
        while (
            at and COMMENT.match(self.lines[at - 1]) and not re.search(r"//!|coding[:=]", self.lines[at - 1])
        ):
            at -= 1
        indent = anchor.indent
        if anchor.parent is None and indent:  # inside an unnamed object or namespace, so go above that
            at = next((index for index in range(at, -1, -1) if self.lines[index][:1].strip()), 0)
            indent = ""
        return Splice(at, at, [*move(part.lines, indent, self.unit), *self._gap(indent)])

    def _after(self, part: Part, anchor: Part) -> Splice:
        lines = move(part.lines, anchor.indent, self.unit)
        if self.lines[anchor.end - 1].rstrip().endswith(",") and not lines[-1].endswith(","):
            lines[-1] += ","
        return Splice(anchor.end, anchor.end, [*self._gap(anchor.indent), *lines])

    def _gap(self, indent: str) -> list[str]:
        return [""] * (2 if self.language == "python" and not indent else 1)
