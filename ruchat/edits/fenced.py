"""Applies code that quotes nothing: definitions, a whole file, or the lines in focus."""

from collections import defaultdict
from collections.abc import Sequence

from ruchat.core.repository import basename
from ruchat.core.symbols import Symbol
from ruchat.core.text import plain_text
from ruchat.edits.definitions import Splicer
from ruchat.edits.document import (
    Document,
    RefusedError,
    Splice,
    indent_of,
    lines_of,
    loose,
    margin_of,
    move,
    reindent,
    text_of,
    trimmed,
    unit_of,
)
from ruchat.edits.draft import Draft
from ruchat.edits.forms import Code
from ruchat.edits.guards.elision import is_elision
from ruchat.edits.outline import walk
from ruchat.edits.paths import escapes, normalized, suffix
from ruchat.edits.snippets import Snippet, WholeFile, as_snippet, read_snippet
from ruchat.goal.permissions import Permissions, mentions

# Names for one kind of file, as fences and extensions spell them.
_KINDS = (
    {"python", "python3", "py", "pyi"},
    {"javascript", "js", "jsx", "mjs", "cjs", "node", "typescript", "ts", "tsx", "mts", "cts"},
    {"rust", "rs"},
    {"go", "golang"},
    {"java"},
    {"c", "h", "cpp", "c++", "cc", "cxx", "hpp", "hh", "hxx"},
    {"bash", "sh", "shell", "zsh"},
    {"console", "output", "pycon", "log"},
    {"markdown", "md", "mdx"},
    {"yaml", "yml"},
    {"json"},
    {"toml"},
)


def apply_code(draft: Draft, blocks: Sequence[Code], edited: bool) -> bool:
    """Whether any of the blocks was code for a planned file. `edited` says that exact edits came first."""
    touched = {change.path for change in draft.changes()} if edited else set()
    for fenced in (True, False):
        by_path: dict[str, list[Code]] = defaultdict(list)
        for block in blocks:
            if block.fenced == fenced and (path := _target(draft, block)) and path not in touched:
                by_path[path].append(block)
        if [path for path, own in by_path.items() if _apply(draft, path, own)]:
            return True
    return False


def add_definitions(draft: Draft, path: str, lines: Sequence[str]) -> bool:
    snippet = read_snippet(path, lines, draft.syntax) if draft.syntax.language(path) else Snippet()
    if snippet.parts or snippet.imports:
        Splicer(draft, path).splice([snippet], labelled=True)
    return bool(snippet.parts or snippet.imports)


def _target(draft: Draft, block: Code) -> str | None:
    if block.label and block.label.firm:
        if _is_quotation(draft, block.label.path, block):
            return None
        path = draft.resolve(block.label.path, lambda other: _resembles(draft, other, block))
        return path if block.caption or _suits(block, path) or suffix(path) in (".md", ".txt") else None
    editable = {path: document for path, document in draft.editable() if _suits(block, path)}
    mentioned = block.label and draft.mentioned(block.label)
    focus = draft.scope.focus
    if mentioned and mentioned not in draft.planned and _resembles(draft, mentioned, block):
        editable[mentioned] = draft.peek(mentioned)
    if len(editable) <= 1:
        return next(iter(editable), None)
    knowing = [
        path for path, document in editable.items() if document and _defines(draft, path, document, block)
    ]
    if focus and mentions(text_of(block.lines), focus.short_name) and not knowing and not mentioned:
        knowing = [focus.path] if focus.path in editable else []
    choices = knowing or list(editable)
    for preferred in (mentioned, focus and focus.path):
        if preferred in choices:
            return str(preferred)
    if len(choices) == 1:
        return choices[0]
    code = [path for path in choices if draft.syntax.language(path)]
    if code and not any(_is_substantial(read_snippet(path, block.lines, draft.syntax)) for path in code):
        return None
    if len(missing := [path for path in choices if not editable[path]]) == 1:
        return missing[0]
    if not block.fenced and not code:
        return None
    raise draft.which_file(choices)


def _suits(block: Code, path: str) -> bool:
    """Whether a fence's language allows it to be this file's text."""
    extension = suffix(path)[1:]
    mine, theirs = (
        next((kind for kind in _KINDS if name in kind), None) for name in (block.language, extension)
    )
    if mine is None:
        return True
    return mine is theirs or (theirs is None and (block.is_labelled or (not extension and "sh" in mine)))


def _is_quotation(draft: Draft, written: str, block: Code) -> bool:
    """Whether the block only repeats part of a file outside the plan, such as the failing test."""
    path = normalized(written)
    if escapes(path) or path in draft.planned or not trimmed(block.lines):
        return False
    data = draft.original(path)
    known = set(map(loose, lines_of(plain_text(data) or ""))) if data else set()
    return all(loose(line) in known for line in block.lines if line.strip())


def _defines(draft: Draft, path: str, document: Document, block: Code) -> bool:
    if not draft.syntax.language(path):
        return False
    snippet = read_snippet(path, block.lines, draft.syntax)
    names = {part.symbol.short_name for part in walk(snippet.parts)} | {name for name, _ in snippet.broken}
    symbols = draft.syntax.definitions(path, document.text)
    focus = draft.scope.focus
    expected = {focus.short_name} if focus and focus.path == path else set()
    return bool(names & ({symbol.short_name for symbol in symbols} | expected))


def _resembles(draft: Draft, path: str, block: Code) -> bool:
    """Whether a block could be a new version of this file, or of part of it."""
    document = draft.peek(path)
    if document is None or not _suits(block, path):
        return False
    known = set(document.loose_lines) - {""}
    shared = known & set(map(loose, block.lines))
    return _defines(draft, path, document, block) or len(shared) * 2 >= max(len(known), 1)


def _is_substantial(snippet: Snippet) -> bool:
    return bool(snippet.broken) or any(
        part.symbol.kind != "variable" and not part.is_test for part in snippet.parts
    )


def _apply(draft: Draft, path: str, blocks: list[Code]) -> bool:
    document, focus = draft.peek(path), draft.scope.focus
    has_grammar = draft.syntax.language(path) is not None
    if not blocks[0].fenced and not has_grammar:
        return False
    if document is None or not trimmed(document.lines):
        return _create(draft, path, blocks)
    if not any(trimmed(block.lines) for block in blocks):
        return False
    if focus and focus.path == path and focus.kind == "lines" and blocks[0].fenced:
        block = _likeliest(blocks, document.lines[focus.start - 1 : focus.end])
        if not _reaches_beyond(draft, focus, document, block):
            _replace_lines(document, focus, block)
            return True
    if has_grammar:
        return _edit_source(draft, path, document, blocks)
    _replace_text(path, document, _likeliest(blocks, document.lines), Permissions.of(draft.scope))
    return True


def _create(draft: Draft, path: str, blocks: list[Code]) -> bool:
    if not draft.syntax.language(path):
        draft.open(path).replace_all(max(blocks, key=lambda block: block.is_labelled).lines)
        return True
    snippets = [read_snippet(path, block.lines, draft.syntax) for block in blocks]
    main = max(range(len(blocks)), key=lambda at: (blocks[at].is_labelled, _is_substantial(snippets[at])))
    block, snippet = blocks[main], snippets.pop(main)
    if not block.fenced and not snippet.parts:
        return False
    lines = trimmed(block.lines) if block.fenced or snippet.is_clean or snippet.broken else snippet.lines
    draft.open(path).replace_all(move(lines, "", None) if lines else [])
    if snippets:
        Splicer(draft, path).splice(snippets, labelled=False)
    return True


def _likeliest(blocks: Sequence[Code], current: Sequence[str]) -> Code:
    """Of several fences, the one most like the text it would replace, without being a copy of it."""
    known = set(map(loose, current))
    words = set(text_of(current).split())

    def rank(block: Code) -> tuple[bool, bool, int, int]:
        differs = bool(trimmed(block.lines)) and trimmed(block.lines) != trimmed(current)
        shared = len(known & set(map(loose, block.lines)))
        return differs, block.is_labelled, shared, len(words & set(text_of(block.lines).split()))

    return max(blocks, key=rank)


def _reaches_beyond(draft: Draft, focus: Symbol, document: Document, block: Code) -> bool:
    """Whether a reply gives the whole file or other definitions instead of the lines it was asked for."""
    shown = set(map(loose, document.lines[focus.start - 1 : focus.end]))
    rest = set(map(loose, document.lines)) - shown - {""}
    if len(rest) > 1 and len(rest & set(map(loose, block.lines))) > 0.8 * len(rest):
        return True
    if not draft.syntax.language(focus.path):
        return False
    written = {part.name for part in read_snippet(focus.path, block.lines, draft.syntax).parts}
    return any(
        symbol.name in written and symbol.kind != "variable" and not focus.start <= symbol.start <= focus.end
        for symbol in draft.syntax.definitions(focus.path, document.text)
        if symbol.end < focus.start or symbol.start > focus.end
    )


def _replace_lines(document: Document, focus: Symbol, block: Code) -> None:
    start = min(max(focus.start - 1, 0), len(document.lines))
    old = document.lines[start : max(focus.end, start)]
    lines, unit = trimmed(_with_caption(block, old)), unit_of(document.lines)
    if margin_of(old) and not margin_of(lines):
        lines = reindent(lines, {"": margin_of(old)}, unit_of(lines), unit)
    elif unit == "\t" and "\t" not in "".join(map(indent_of, lines)):
        lines = reindent(lines, {margin_of(lines): margin_of(old)}, unit_of(lines), unit)
    filled = [index for index, line in enumerate(old) if line.strip()] or [0, -1]
    document.apply(Splice(start + filled[0], start + filled[-1] + 1, lines))


def _with_caption(block: Code, old: Sequence[str]) -> list[str]:
    """A first line that names the file stays where the file has it too."""
    if block.caption is None or list(old[:1]) != [block.caption]:
        return list(block.lines)
    return [*old[: 1 + (list(old[1:2]) == [""])], *block.lines]


def _replace_text(path: str, document: Document, block: Code, goal: Permissions) -> None:
    lines = _with_caption(block, document.lines)
    old, new = ([loose(line) for line in side if line.strip()] for side in (document.lines, lines))
    keeps_an_end = bool(new) and (new[0] == old[0] or new[-1] == old[-1])
    asked = goal.rewrites or (goal.removes_something and keeps_an_end)
    if len(new) * 2 <= len(old) and not asked:
        raise RefusedError(
            "elided",
            f"The reply has {len(new)} lines for {path}, which has {len(old)}. "
            "Give the whole file, or use SEARCH/REPLACE.",
        )
    if unit_of(document.lines) == "\t" and basename(path).lower().endswith(("makefile", ".mk")):
        lines = reindent(lines, {"": ""}, unit_of(lines), "\t")
    document.replace_all(lines)


def _edit_source(draft: Draft, path: str, document: Document, blocks: list[Code]) -> bool:
    """Definitions are the safer reading, because they lose nothing. A whole file has to prove itself."""
    goal, before, focus = Permissions.of(draft.scope), list(document.lines), draft.scope.focus
    for block in blocks:
        _refuse_gaps(path, block, before)
    snippets = [read_snippet(path, block.lines, draft.syntax) for block in blocks]
    old = as_snippet(path, before, draft.syntax)
    complete = {
        block: reading
        for block, snippet in zip(blocks, snippets, strict=True)
        if (block.fenced or snippet.is_clean)
        and trimmed(block.lines) != trimmed(before)
        and (reading := WholeFile(old, snippet, block.is_labelled)).is_complete(goal)
    }
    has_focus = focus is not None and focus.path == path and focus.kind != "lines"
    wholes = [block for block, reading in complete.items() if reading.is_certain(has_focus)]
    if not wholes:
        Splicer(draft, path, old.parts).splice(snippets, any(block.is_labelled for block in blocks))
    if not wholes and document.lines == before:  # No definition changed, so the change lies between them.
        wholes = [block for block, reading in complete.items() if reading.is_plausible]
    if wholes:
        lines = trimmed(_with_caption(_likeliest(wholes, before), before))
        blanks = next(count for count, line in enumerate(reversed(before)) if line.strip())
        document.replace_all((lines and move(lines, "", unit_of(before))) + before[len(before) - blanks :])
    return bool(wholes) or any(snippet.parts or snippet.imports for snippet in snippets)


def _refuse_gaps(path: str, block: Code, old: Sequence[str]) -> None:
    """A fence under a path claims to be that file, so it may not wave at the rest of it."""
    for line in block.lines if block.is_labelled else ():
        if not indent_of(line) and is_elision(line) and line not in old:
            remedy = "Write all of it, or only the definitions that change."
            raise RefusedError("elided", f"`{line[:120]}` stands in for part of {path}. {remedy}")
