"""Splices a reply's definitions into a file by name."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise

from ruchat.core.text import regex
from ruchat.edits.document import RefusedError, Splice, loose, text_of, unit_of
from ruchat.edits.draft import Draft
from ruchat.edits.imports import add_exports, add_imports, drop_unused_go_imports, imported_names
from ruchat.edits.merging import frame_splices, own_lines, replacement
from ruchat.edits.outline import Part, outline, walk
from ruchat.edits.placement import Placer
from ruchat.edits.snippets import Snippet
from ruchat.goal.permissions import Permissions, mentions

MAX_ADDITIONS = 200

_EXAMPLE = regex(r"(?i)main$|(run_?)?(example|demo|usage)")
_OVERLOADING = ("java", "cpp")


class Splicer:
    """One file, and the definitions in a reply that are meant for it."""

    def __init__(self, draft: Draft, path: str, parts: Sequence[Part] | None = None) -> None:
        self._path, self._syntax, self._goal = path, draft.syntax, Permissions.of(draft.scope)
        self._document = draft.open(path)
        self._lines = list(self._document.lines)
        self._language = draft.syntax.language(path) or ""
        self._unit = unit_of(self._lines)
        focus = draft.scope.focus
        self._focus = focus if focus and focus.path == path and focus.kind != "lines" else None
        self.parts = parts or outline(path, self._lines, draft.syntax)
        self._by_short_name: dict[str, list[Part]] = defaultdict(list)
        for part in walk(self.parts):
            self._by_short_name[part.symbol.short_name].append(part)
        self._versions: dict[Part, Part] = {}  # for each old definition, the reply's
        self._added: dict[tuple[str, str], tuple[Part, Part | None]] = {}  # with the old class it joins

    def splice(self, snippets: Sequence[Snippet], labelled: bool) -> None:
        for snippet in snippets:
            for part in snippet.parts:
                if not part.is_test or self._takes_tests(part, labelled):
                    self._pair(part, None, snippet.parts)
        if len(self._added) + sum(len(snippet.imports) for snippet in snippets) > MAX_ADDITIONS:
            what = f"{MAX_ADDITIONS} new definitions and imports"
            raise RefusedError("too_large", f"The reply brings over {what} to {self._path}.")
        self._refuse_broken(snippets)
        self._drop_restated_context()
        added = self._wanted_additions(snippets)
        placer = Placer(self._lines, self.parts, self._versions, self._language, self._unit)
        splices = [splice for old, new in self._versions.items() for splice in self._splices(old, new)]
        self._apply([*splices, *placer.place(added, self._focus, self._goal)])
        before = text_of(self._lines)
        defined = {part.name for part in (*self.parts, *(part for part, _ in added))}
        offered = [
            item
            for snippet in snippets
            if not snippet.parts
            or not all(part.is_test for part in snippet.parts)
            or self._changed_tests(added)
            for item in snippet.imports
        ]
        add_imports(self._path, self._document, offered, defined, self._syntax)
        statements = [line for snippet in snippets for line in snippet.statements]
        add_exports(self._document, statements, {part.name for part, _ in added})
        if self._language == "go":
            drop_unused_go_imports(self._path, self._document, before, self._syntax)

    def _drop_restated_context(self) -> None:
        """Shown only the signatures of what the focus calls, a model makes up bodies for them."""
        focus, text = self._focus, text_of(self._lines)
        asked = [old for old in self._versions if focus and old.name == focus.name]
        if not focus or all(self._versions[old].reads_like(old) for old in asked):
            return
        imported = imported_names(self._syntax.imports(self._path, text), self._language)
        for key, (part, container) in list(self._added.items()):
            if part.name in imported and not container:
                del self._added[key]
        for old, new in list(self._versions.items()):
            is_called = old not in asked and mentions(text_of(asked[0].lines), old.symbol.short_name)
            if is_called and old.symbol.kind in ("function", "method") and _is_made_up(old, new):
                del self._versions[old]

    def _changed_tests(self, added: Sequence[tuple[Part, Part | None]]) -> bool:
        return any(part.is_test for part in (*self._versions, *(part for part, _ in added)))

    def _takes_tests(self, part: Part, labelled: bool) -> bool:
        """A test in a reply is mostly a copy from the prompt."""
        if labelled and (part.symbol.is_test or self._namesakes(part)):
            return True
        if self._focus:
            asked = self._focus.is_test or self._focus.short_name == part.symbol.short_name
            return asked or (self._goal.adds_tests and part.symbol.is_test)
        return part.symbol.is_test or bool(self._namesakes(part)) or self._goal.names(part.name)

    def _pair(self, new: Part, container: Part | None, siblings: Sequence[Part]) -> None:
        old = self._counterpart(new, container, siblings)
        if old is None:
            overload = new.signature if self._language in _OVERLOADING else new.variant
            self._added[f"{container and container.name} {new.name}", overload] = (new, container)
            return
        # Of two versions the later counts, unless it only repeats the file.
        if old not in self._versions or not new.reads_like(old):
            self._versions[old] = new
        if not self._replaces_whole(old, new):
            for member in new.members:
                self._pair(member, old, new.members)

    def _namesakes(self, new: Part) -> list[Part]:
        named = self._by_short_name.get(new.symbol.short_name, [])
        return [old for old in named if old.name == new.name or old.name.endswith(f".{new.name}")]

    def _counterpart(self, new: Part, container: Part | None, siblings: Sequence[Part]) -> Part | None:
        focus = self._focus
        found = [old for old in self._namesakes(new) if old.variant == new.variant or not new.variant]
        if container and (" for " in container.name or any(old.parent is container for old in found)):
            found = [old for old in found if old.parent is container]
        if not container and not (focus and focus.short_name == new.name):
            found = [old for old in found if old.takes_self == new.takes_self or old.name == new.name]
        if focus and focus.end < focus.start and focus.short_name == new.name:
            found = [old for old in found if old.name == focus.name]
        if self._language in _OVERLOADING:
            others = {part.signature for part in siblings if part is not new and part.name == new.name}
            found = [old for old in found if old.signature == new.signature or old.signature not in others]
        preferences: list[Callable[[Part], object]] = [
            lambda old: old.variant == new.variant,
            lambda old: old.takes_self == new.takes_self,
            lambda old: focus and old.name == focus.name,
            lambda old: old.name == new.name and not new.needs_class,
            lambda old: old.signature == new.signature,
            lambda old: focus and old.symbol.start == focus.start,
            lambda old: self._goal.names(old.name.rpartition(".")[0]),
        ]
        for prefers in preferences:
            found = [old for old in found if prefers(old)] or found
        if len(found) > 1:
            places = " or ".join(f"{old.name} at line {old.start + 1}" for old in found[:4])
            raise RefusedError(
                "ambiguous",
                f"In {self._path}, `{new.name}` could be {places}. Show its class, or use SEARCH/REPLACE.",
            )
        return found[0] if found else self._renamed(new, siblings)

    def _renamed(self, new: Part, siblings: Sequence[Part]) -> Part | None:
        """The focus, where the goal gives it this new name."""
        focus, name = self._focus, new.symbol.short_name
        if not focus or any(part.symbol.short_name == focus.short_name for part in siblings):
            return None
        if self._goal.removes(focus.short_name) and self._goal.names(name):
            return next(
                (old for old in self._by_short_name[focus.short_name] if old.name == focus.name), None
            )
        return None

    def _replaces_whole(self, old: Part, new: Part) -> bool:
        """A class is taken member by member, unless the reply plainly restates all of it."""
        if not new.members:
            return not old.members or (old.symbol.kind == "variable" and bool(own_lines(new)))
        if any(member.start == part.start for part in (old, new) for member in part.members):
            return True  # written on one line
        names = {member.symbol.short_name for member in new.members}
        missing = [member for member in old.members if member.symbol.short_name not in names]
        return bool(missing) and all(self._goal.removes(member.symbol.short_name) for member in missing)

    def _splices(self, old: Part, new: Part) -> list[Splice]:
        if new.reads_like(old):
            return []
        if self._replaces_whole(old, new):
            return [replacement(old, new, self._goal, self._unit)]
        splices = frame_splices(old, new, self._goal, self._unit)
        return [splice for splice in splices if self._lines[splice.start : splice.end] != splice.lines]

    def _refuse_broken(self, snippets: Sequence[Snippet]) -> None:
        """A definition that does not parse sinks the reply, unless it is a repeat or an example."""
        sound = {part.symbol.short_name for snippet in snippets for part in walk(snippet.parts)}
        for snippet in snippets:
            for name, error in snippet.broken:
                is_example = _EXAMPLE.match(name) or re.match(r"(?i)test|it$|describe$", name)
                if name not in sound and not (is_example and sound and name not in self._by_short_name):
                    raise error

    def _wanted_additions(self, snippets: Sequence[Snippet]) -> list[tuple[Part, Part | None]]:
        """The new definitions, without those that only make up an example."""
        examples = text_of(
            [line for snippet in snippets for line in snippet.statements if "export" not in line]
        )
        wanted = [part for part, container in self._added.values() if container or self._stands_alone(part)]
        doubtful = [part for part, _ in self._added.values() if part not in wanted]
        while True:
            code = text_of([line for part in (*self._versions.values(), *wanted) for line in part.lines])
            used = [part for part in doubtful if self._is_used(part, code, examples)]
            if not used:
                return [entry for entry in self._added.values() if entry[0] in wanted]
            wanted += used
            doubtful = [part for part in doubtful if part not in used]

    def _stands_alone(self, part: Part) -> bool:
        name = part.symbol.short_name
        if self._focus and self._focus.short_name == name:
            return True
        if part.symbol.kind == "variable":
            declared = re.match(r"\s*(export|pub) |__all__", part.declaration[0])
            return bool(declared) or (self._goal.names(name) and not name.islower())
        return not _EXAMPLE.match(name) or self._goal.names(name)

    def _is_used(self, part: Part, code: str, examples: str) -> bool:
        name = part.symbol.short_name
        if name.isupper() or name.startswith("_"):
            return mentions(code, name) or mentions(text_of(self._lines), name)
        assigned = re.search(
            rf"(?:[(,]\s*|for |(?:let|const|var) |^\s+){re.escape(name)}\s*(?::|=[^=]| in )", code, re.M
        )
        signatures = " ".join(version.declaration[0] for version in self._versions.values())
        is_local = assigned or (mentions(signatures, name) and f"={name}" not in signatures.replace(" ", ""))
        shared = re.search(rf"\bglobal .*\b{re.escape(name)}\b", code)
        return bool(shared) or (mentions(code, name) and not is_local and not self._feeds(part, examples))

    def _feeds(self, part: Part, examples: str) -> bool:
        """Whether a variable comes after the definitions, for the calls that show them off."""
        earlier = any(new.source is part.source and new.start < part.start for new in self._versions.values())
        return earlier and mentions(examples, part.symbol.short_name)

    def _apply(self, splices: Sequence[Splice]) -> None:
        ordered = sorted(splices, key=lambda splice: (splice.start, splice.end))
        for first, second in pairwise(ordered):
            if second.start < first.end:
                raise RefusedError(
                    "ambiguous",
                    f"Two definitions share line {second.start + 1} of {self._path}. Use SEARCH/REPLACE.",
                )
        for splice in reversed(ordered):
            self._document.apply(splice)


def _is_made_up(old: Part, new: Part) -> bool:
    """It keeps no line of a body that the prompt left out, as it does that of all but the barest function."""
    was_shown = len(old.lines) <= 3 and old.symbol.body - old.symbol.start <= 1
    return not was_shown and not _body(old) & _body(new)


def _body(part: Part) -> set[str]:
    return {loose(line) for line in part.source[part.symbol.body - 1 : part.end] if re.search(r"\w", line)}
