"""Moving a file, a folder or a definition, with everything that refers to it."""

import posixpath
import re
from collections import ChainMap
from collections.abc import Mapping

from ruchat.code.index import CodeIndex
from ruchat.code.languages import family_of
from ruchat.code.words import identifiers, words
from ruchat.core.errors import UsageError
from ruchat.edits.refactor.definition_move import BY_HAND
from ruchat.edits.refactor.javascript_imports import with_specifiers
from ruchat.edits.refactor.javascript_move import JavaScriptMove
from ruchat.edits.refactor.python_imports import absolute, place_of, prefixes
from ruchat.edits.refactor.python_move import PythonMove
from ruchat.edits.refactor.python_users import Relocation

_MAX_MENTIONS = 8


def importers_after_move(index: CodeIndex, source: str, target: str) -> dict[str, str]:
    """The texts that must change when a file or folder moves, by their paths after the move."""
    source, target = source.rstrip("/"), target.rstrip("/")
    moves = {path: target + path.removeprefix(source) for path in index.paths if source in prefixes(path)}
    paths = {moves.get(path, path) for path in index.paths}
    users = {path: moves.get(path, path) for path in sorted({*moves, *_possible_users(index, source, moves)})}
    python = Relocation(index, _python_places(moves, source, target), paths)
    renamed = [python.renamed_imports(*user) for user in users.items() if family_of(user[0]) == "python"]
    python.places = ChainMap(dict(python.places), *renamed)
    texts = {}
    for path, new_path in users.items():
        text = index.text(path)
        if family_of(path) == "python":
            text = python.rewritten(path, new_path, text)
        elif family_of(path) in ("javascript", "c"):
            text = with_specifiers(index, path, new_path, text, moves)
        if text != index.text(path):
            texts[new_path] = text
    return texts


def _python_places(moves: Mapping[str, str], source: str, target: str) -> dict[str, str]:
    modules = {place_of(old): place_of(new) for old, new in moves.items() if old[-3:] == new[-3:] == ".py"}
    if source not in moves:
        folders = {each for place in modules for each in prefixes(place) if source in prefixes(each)}
        modules = {folder: target + folder.removeprefix(source) for folder in folders}
    return {old: new for old, new in modules.items() if old != new}


def _possible_users(index: CodeIndex, source: str, moves: Mapping[str, str]) -> set[str]:
    names = {place_of(source), *map(place_of, moves)}
    found = set(index.search("uses", identifiers(" ".join(map(posixpath.basename, names)))))
    if any(posixpath.basename(path).startswith(("index.", "__init__.")) for path in moves):
        family = set(map(family_of, moves))  # such a file goes by its folder's name, or by dots alone
        found |= {path for path in index.paths if family_of(path) in family}
    return found


def move_definition(index: CodeIndex, path: str, name: str, to: str) -> dict[str, str]:
    """The new texts of the source, the target and the definition's users."""
    family = family_of(path)
    if path not in index.paths:
        raise UsageError(f"There is no file {path}.", "Give the path of the file that has the definition.")
    if family not in ("python", "javascript"):
        raise UsageError("Only definitions in Python, JavaScript and TypeScript can be moved.", BY_HAND)
    if to == path or family_of(to) != family:
        ending = posixpath.splitext(path)[1]
        raise UsageError(f"`{name}` cannot go to {to}.", f"Give the path of another {ending} file.")
    for each in (path, to):
        if problems := index.syntax.problems(each, index.text(each)):
            raise UsageError(f"{each} has a syntax error in line {problems[0].line}.", "Fix that first.")
    return (PythonMove if family == "python" else JavaScriptMove)(index, path, name, to).changes()


def circular_names(index: CodeIndex, path: str, to: str) -> list[str]:
    """After a definition has moved: what `to` imports from `path`, if `path` also imports from `to`."""

    def taken(user: str, other: str) -> list[str]:
        if family_of(user) not in ("python", "javascript"):
            return []
        move = (PythonMove if family_of(user) == "python" else JavaScriptMove)(index, user, "", other)
        return [
            entry.imported.name
            for entry in move.entries(move.source.root)
            if entry.statement.parent == move.source.root and not entry.imported.is_type
            if move.origin(user, entry.imported)
            == move.origin(user, move.link(user, other, entry.imported.name))
        ]

    return taken(to, path) if taken(path, to) else []


def mentions_left(index: CodeIndex, source: str) -> list[str]:
    """A few `path:line` that still spell the old path or module. The index is on the tree after the move."""
    source = source.rstrip("/")
    place, name = place_of(source), posixpath.basename(source)
    spellings = {source}
    if "." in name and not index.named(name):
        spellings.add(name)
    if "/" in place and not any(place == place_of(path) for path in index.paths):
        dotted = absolute(index.paths, place, None)
        spellings |= {place, dotted if "." in dotted and family_of(source) in ("python", "") else place}
    pattern = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, spellings))})(?![\w-])")
    stems = words(posixpath.basename(place))
    found = [
        f"{path}:{number}"
        for path in (index.search("words", stems) if stems else sorted(index.paths))
        for number, line in enumerate(index.lines(path), 1)
        if pattern.search(line)
    ]
    return found[:_MAX_MENTIONS]
