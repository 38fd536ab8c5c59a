"""Judges the changed files before a test run is spent on them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ruchat.core.repository import is_test_path
from ruchat.core.symbols import Syntax, SyntaxProblem
from ruchat.core.text import regex
from ruchat.edits.changes import Change
from ruchat.edits.document import RefusedError, align, excerpt, lines_of
from ruchat.edits.guards.data_files import data_problems
from ruchat.edits.paths import is_prose, is_test_data
from ruchat.goal.permissions import Permissions

_DIRECTIVE = regex(r"^(?:#!|//go:|// \+build|#.{0,40}coding[:=]).*", re.M)
_COMMENT_LINE = regex(r"\s*(#(\s|$)|//|--\s|;|/\*.*\*/\s*$|<!--.*-->\s*$)")
_PARAGRAPH = regex(r"(?<=\n\n)(?=[A-Za-z@#/])")
_LONG_FILE = 40_000


def narrowed(change: Change, syntax: Syntax) -> Change:
    """A long source file without its unchanged top-level paragraphs, if what is left parses by itself."""
    if len(change.old) < _LONG_FILE or is_test_path(change.path) or not syntax.language(change.path):
        return change
    old, new = _PARAGRAPH.split(change.old), _PARAGRAPH.split(change.new)
    kept = align(old, new)
    same = set(kept.values())
    before = "".join(text for index, text in enumerate(old) if index not in same)
    after = "".join(text for index, text in enumerate(new) if index not in kept)
    if any(syntax.problems(change.path, text) for text in (before, after)):
        return change
    if syntax.tokens(change.path, before) == syntax.tokens(change.path, after):
        return change  # what looks like a comment here may lie inside a string
    return replace(change, old=before, new=after)


def check_syntax(change: Change, syntax: Syntax) -> None:
    """Only new problems count: the file may be broken already, or use syntax that the parser lacks."""
    problems = problems_in(change.path, change.new, syntax) if change.new else []
    if not problems or is_test_data(change.path):
        return
    lines = lines_of(change.new)
    if known := [] if change.created else problems_in(change.path, change.old, syntax):
        untouched = align(lines_of(change.old), lines)
        messages = {problem.message for problem in known}
        fresh = [item for item in problems if item.line - 1 not in untouched and item.message not in messages]
        problems = fresh or problems[len(known) :]
    if problems:
        line = min(problems[0].line, len(lines))
        raise RefusedError(
            "syntax",
            f"After the edit, {change.path} does not parse at line {line}: {problems[0].message}.\n"
            + excerpt(lines, line - 3, line + 2),
        )


def check_definitions(changes: Sequence[Change], goal: Permissions, syntax: Syntax) -> None:
    """For code that quotes nothing, where a definition that is left out was mostly forgotten."""
    remaining = {change.path: syntax.definitions(change.path, change.new) for change in changes}
    had = {change.path: syntax.definitions(change.path, change.old) for change in changes}
    arrived = {
        name
        for path, symbols in remaining.items()
        for name in {symbol.name for symbol in symbols} - {symbol.name for symbol in had[path]}
    }
    for change in changes:
        if goal.restructures or (change.data is None and goal.removes_something):
            continue
        kept = {symbol.name for symbol in remaining[change.path]} | arrived
        lost = [
            symbol
            for symbol in had[change.path]
            if symbol.name not in kept
            and symbol.kind != "variable"
            and not symbol.is_test
            and not goal.removes(symbol.name)
        ]
        if lost and not syntax.problems(change.path, change.old):
            names = ", ".join(f"`{symbol.name}`" for symbol in lost[:6])
            raise RefusedError(
                "elided",
                f"The edit drops {names} from {change.path}, which the goal does not ask for. Keep:\n"
                + excerpt(lines_of(change.old), lost[0].start - 1, min(lost[0].end, lost[0].start + 4)),
            )


def is_cosmetic(changes: Sequence[Change], syntax: Syntax) -> bool:
    return all(_is_cosmetic(narrowed(change, syntax), syntax) for change in changes)


def check_substance(changes: Sequence[Change], goal: Permissions, syntax: Syntax) -> None:
    may_be_meant = goal.is_cosmetic or goal.may_mean_comments_in([each.path for each in changes])
    if not may_be_meant and is_cosmetic(changes, syntax):
        raise RefusedError(
            "cosmetic", "The edit changes only comments or white space. Change what the code does."
        )


def problems_in(path: str, text: str, syntax: Syntax) -> Sequence[SyntaxProblem]:
    """In data files too."""
    return data_problems(path, text) or syntax.problems(path, text)


def _is_cosmetic(change: Change, syntax: Syntax) -> bool:
    if (
        change.created
        or change.deleted
        or change.moved
        or change.old == change.new == ""
        or is_prose(change.path)
    ):
        return False
    if _DIRECTIVE.findall(change.old) != _DIRECTIVE.findall(change.new):
        return False
    if (tokens := syntax.tokens(change.path, change.new)) is not None:
        if tokens != syntax.tokens(change.path, change.old):
            return False
        # White space alone can mend a file that did not parse.
        return len(syntax.problems(change.path, change.old)) <= len(syntax.problems(change.path, change.new))
    old, new = (
        [line.rstrip() for line in lines_of(text) if line.strip() and not _COMMENT_LINE.match(line)]
        for text in (change.old, change.new)
    )
    return old == new
