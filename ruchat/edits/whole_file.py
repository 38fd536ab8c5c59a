"""Tells a whole file from some of its definitions."""

import re
from dataclasses import dataclass

from ruchat.edits.document import loose, text_of, trimmed
from ruchat.edits.outline import walk
from ruchat.edits.permissions import Permissions, mentions
from ruchat.edits.snippets import Snippet

_IMPORT_WORDS = {"import", "from", "as", "use", "const", "require", "include", "type", "self"}
_OPENING_COMMENT = ("#", "/", '"""')


@dataclass(frozen=True)
class WholeFile:
    """A fence, read as the new text of the whole file."""

    old: Snippet
    new: Snippet
    is_labelled: bool

    def is_complete(self, goal: Permissions) -> bool:
        """Whether it holds every definition that has to stay, and enough else to be recognised."""
        before, after = ({part.name for part in walk(side.parts)} for side in (self.old, self.new))
        missing = {name for name in before - after if not goal.removes(name)}
        if self.new.broken or (missing and not (goal.restructures and len(missing) * 2 <= len(before))):
            return False
        statements = set(map(loose, self.old.statements))
        repeats = len(statements & set(map(loose, self.new.statements))) * 2 >= len(statements)
        restates = len(self.new.statements) * 2 >= len(self.old.statements)
        if not before:
            return repeats or (restates and (self.is_labelled or not self.new.parts))
        return (repeats or (restates and self.is_labelled)) and (bool(after) or self.is_labelled)

    def is_certain(self, has_focus: bool) -> bool:
        """Whether it is a whole file even though its definitions could be spliced."""
        if self._drops_used_import:
            return False
        if {part.name for part in self.old.parts} - {part.name for part in self.new.parts}:
            # The goal asked for what is missing to go.
            return self.is_labelled or len(self.new.parts) > 1 or not has_focus
        if not self.old.parts:
            return self.is_labelled or bool(self.new.statements) or not self.new.parts
        if self._drops_commentary:
            return False
        if self.is_labelled:
            return bool(_between(self.old)) or len(self.old.parts) > 1
        return not has_focus and bool(_between(self.old) & _between(self.new)) and not self._adds_examples

    @property
    def is_plausible(self) -> bool:
        """Whether it is more than a careless copy of the definitions."""
        only_omits = set(map(loose, self.new.lines)) <= set(map(loose, self.old.lines))
        careless = self._drops_used_import or (only_omits and self._drops_commentary)
        return not careless and (self.is_labelled or not self._adds_examples)

    @property
    def _adds_examples(self) -> bool:
        return any(not line.lstrip().startswith(("'", '"')) for line in self.new.statements[:1]) and not (
            self.old.statements
        )

    @property
    def _drops_used_import(self) -> bool:
        """Whether it has no imports, though its code needs the file's."""
        words = {word for item in self.old.imports for word in re.findall(r"\w+", item.text)} - _IMPORT_WORDS
        return not self.new.imports and any(mentions(text_of(self.new.lines), word) for word in words)

    @property
    def _drops_commentary(self) -> bool:
        """Whether the file's opening comment, or what stood above a definition, is missing."""
        bare = {part.name for part in walk(self.new.parts) if not part.preamble}
        if any(part.name in bare and part.preamble for part in walk(self.old.parts)):
            return True
        before, after = ("".join(trimmed(side.lines)[:1]) for side in (self.old, self.new))
        return before.startswith(_OPENING_COMMENT) and not after.startswith(_OPENING_COMMENT)


def _between(snippet: Snippet) -> set[str]:
    """The code that is no definition."""
    return {loose(line) for line in (*snippet.statements, *(item.text for item in snippet.imports))}
