"""Definitions that the goal or the tests call for, and where they belong."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ruchat.code.catalog import in_tests, lexical_scores, window
from ruchat.code.index import CodeIndex
from ruchat.code.languages import family_of
from ruchat.code.references import EVERYTHING, Binding, Reference, references
from ruchat.code.resolver import FILE_SCOPED
from ruchat.code.words import identifiers
from ruchat.core.checks import Failure
from ruchat.core.intent import Intent
from ruchat.core.repository import is_test_path
from ruchat.core.symbols import Symbol, SymbolKind
from ruchat.core.text import regex
from ruchat.goal.facts import Goal, Mention, homonyms
from ruchat.goal.intent import read_goal

_MAX_FAILURES = 40
_ABSENT = regex(
    r"cannot import name|has no attribute|No module named|is not defined|is not a (function|constructor)"
    r"|does not provide an export|Named export|no exported member|does not exist on type"
    r"|cannot find|undefined"
    r"|no (method|function|associated|member|field or method)|unresolved import|failed to resolve|undeclared"
    r"|implicit declaration|not declared|symbol:",
    re.IGNORECASE,
)


def missing_definitions(
    index: CodeIndex,
    goal: str,
    failures: Sequence[Failure],
    within: Sequence[str] = (),
    intent: Intent | None = None,
) -> list[Symbol]:
    """Each with `start` the line to insert it at, and `end` one less."""
    asked = read_goal(index, goal, intent)
    asked = replace(asked, files=tuple(within), new_files=()) if within else asked
    found: dict[str, Symbol] = {}
    for failure in failures[:_MAX_FAILURES]:
        for symbol in wanted_by(index, asked, failure):
            found.setdefault(symbol.label, symbol)
    used = {symbol.short_name for symbol in found.values()}
    for mention in asked.requests:
        if mention.name.rpartition(".")[2] not in used and (placed := _place_request(index, asked, mention)):
            found.setdefault(placed.label, placed)
    return [symbol for symbol in found.values() if not within or symbol.path in within]


def wanted_by(index: CodeIndex, goal: Goal, failure: Failure) -> Iterator[Symbol]:
    """What a failing test uses, the failure calls absent, and the repository really lacks."""
    report = f"{failure.summary}\n{failure.detail}"
    complaint = "\n".join(line for line in report.split("\n") if _ABSENT.search(line))
    if not complaint:
        return
    for user in _users(index, failure):
        for reference in references(index.resolver.code(user)):
            if symbol := _absent(index, goal, user, reference, complaint):
                yield symbol


def _users(index: CodeIndex, failure: Failure) -> list[Symbol]:
    frames = [index.at(location.path, location.line) for location in failure.locations]
    test = index.test_of(failure)
    paths = [] if test else [failure.test_path or "", *(location.path for location in failure.locations)]
    whole = [window(path, 1, len(index.lines(path))) for path in dict.fromkeys(paths) if is_test_path(path)]
    return [user for user in dict.fromkeys([test, *frames, *whole]) if user and in_tests(user)]


def _absent(
    index: CodeIndex, goal: Goal, user: Symbol, reference: Reference, complaint: str
) -> Symbol | None:
    *qualifiers, name = reference.names
    blamed = identifiers(complaint)
    imported = index.resolver.bindings(user.path)
    binding = imported.get(reference.names[0], [None])[0]
    if binding and family_of(user.path) in FILE_SCOPED and len(qualifiers) <= 1:
        places = index.resolver.imported(user.path, binding)
        if not places and (binding.name or len(qualifiers) == 1):
            path = _module(index, goal, user.path, binding, blamed)
            return _top_level(index, path, binding.name or name) if path and not name.isupper() else None
        if qualifiers and len(places) == 1 and isinstance(places[0], str):
            is_absent = name in blamed and not index.resolver.exported(places[0], name)
            return _top_level(index, places[0], name) if is_absent else None
    if name not in blamed or (not reference.called and not name[0].isupper() and not binding):
        return None
    is_package = bool(qualifiers) and qualifiers[-1].islower() and family_of(user.path) not in FILE_SCOPED
    is_package = is_package and (binding is not None or f"{qualifiers[-1]}::{name}" in index.source(user))
    if qualifiers and not is_package:
        kind = _receiver(index, goal, user, qualifiers[-1], blamed)
        return _member(index, kind, name) if kind and name not in index.resolver.members(kind) else None
    if index.find(name) or (family_of(user.path) in FILE_SCOPED and EVERYTHING not in imported):
        return None
    home = _tested_file(index, goal, user, [*qualifiers, *(binding.module.split("/") if binding else [])])
    return _top_level(index, home, name) if home else None


def _module(index: CodeIndex, goal: Goal, importer: str, binding: Binding, blamed: set[str]) -> str | None:
    """The file, perhaps new, that an import means; None for a library that is not installed."""
    if path := index.resolver.module_file(importer, binding.module):
        # A name that is made in some way that the index cannot see is not missing.
        return path if binding.name in blamed or binding.name not in identifiers(index.text(path)) else None
    folder, stem = posixpath.split(binding.module)
    extension = posixpath.splitext(importer)[1]
    file_name = stem if family_of(stem) else stem + extension
    if not identifiers(stem) & blamed:
        return None
    if binding.module.startswith("."):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), folder, file_name))
        return None if path.startswith("..") else path
    if named := [path for path in goal.new_files if f"/{path}".endswith(f"/{file_name}") and not folder]:
        return named[0]
    if folder and (package := index.resolver.module_file(importer, folder)):
        return posixpath.join(posixpath.dirname(package), file_name)
    is_ours = _subject(importer) == stem or any(path.startswith(f"{folder}/") for path in index.paths)
    is_asked_for = any(mention.name == binding.name for mention in goal.requests)
    return posixpath.join(folder, file_name) if is_ours or is_asked_for else None


def _receiver(index: CodeIndex, goal: Goal, test: Symbol, qualifier: str, blamed: set[str]) -> Symbol | None:
    reached = index.reach_of(test)
    kinds = [symbol for symbol in reached if symbol.kind == "class" and not in_tests(symbol)]
    if family_of(test.path) != "javascript":  # every other language names the type
        named = [kind for name in sorted(blamed) if name[0].isupper() for kind in index.find(name)]
        kinds = [kind for kind in [*kinds, *named] if kind.short_name in blamed and kind.kind == "class"]
    assigned = re.search(rf"\b{qualifier} = (?:new )?(\w+)", index.resolver.code(test))
    spelt = {qualifier.lower(), assigned[1].lower() if assigned else ""}
    return max(kinds, key=lambda kind: (kind.short_name.lower() in spelt, kind in goal.symbols), default=None)


def _subject(test_path: str) -> str:
    return re.sub(
        r"^test_|[._-]?(test|spec|Test)s?$", "", posixpath.splitext(posixpath.basename(test_path))[0]
    )


def _tested_file(index: CodeIndex, goal: Goal, test: Symbol, route: Sequence[str]) -> str | None:
    if not is_test_path(test.path):
        return test.path
    globs = index.resolver.bindings(test.path).get(EVERYTHING, [])
    stems = [*reversed(route), *(posixpath.basename(glob.module) for glob in globs)]
    extension = posixpath.splitext(test.path)[1]
    names = [*stems, *(["lib"] if extension == ".rs" else []), _subject(test.path)]
    alike = [path for name in names for path in index.named(name + extension)]
    used = Counter(symbol.path for user in index.symbols(test.path) for symbol in index.callees(user))
    beside = sorted(path for path in index.paths if posixpath.dirname(path) == posixpath.dirname(test.path))
    if extension == ".go":  # the package is the folder
        alike = [path for path in alike if path in beside]
    options = [*goal.files, *goal.new_files, *alike, *(path for path, _ in used.most_common()), *beside]
    return next((p for p in options if family_of(p) == family_of(test.path) and not is_test_path(p)), None)


def _place_request(index: CodeIndex, goal: Goal, mention: Mention) -> Symbol | None:
    qualifier, _, name = mention.name.rpartition(".")
    qualifier = qualifier.rpartition(".")[2]
    files = [path for path in (*goal.new_files, *goal.files) if family_of(path) and not is_test_path(path)]
    if kind := _requested_class(index, goal, mention, qualifier):
        return None if name in index.resolver.members(kind) else _member(index, kind, name)
    if any(not files or symbol.path in files for symbol in mention.symbols):
        return None
    modules = sorted(
        p for p in index.paths if qualifier and posixpath.basename(p).startswith(f"{qualifier}.")
    )
    related = lexical_scores(index, goal.words)
    options = [
        *files,
        *modules,
        *(symbol.path for symbol in goal.symbols),
        *(symbol.path for symbol in sorted(related, key=lambda symbol: -related[symbol])),
        *sorted(index.paths, key=lambda path: (path.endswith(("__init__.py", "setup.py")), path)),
    ]
    path = next((path for path in options if family_of(path) and not is_test_path(path)), None)
    return _top_level(index, path, name) if path else None


def _requested_class(index: CodeIndex, goal: Goal, mention: Mention, qualifier: str) -> Symbol | None:
    if qualifier:
        return next((kind for kind in index.find(qualifier) if kind.kind == "class"), None)
    near = f"{mention.before[-25:]} {mention.after[:40]}"
    is_method = re.search(r"(?i)\b(m[e\u00e9]th?od[eo]?|property|getter)s?\b", near)
    for kind in (symbol for symbol in (*goal.symbols, *homonyms(index, goal)) if symbol.kind == "class"):
        is_home = re.search(rf"\b(to|on|[Gg]ive)( the| class| struct)* `?{kind.short_name}\b", near)
        # A function that takes or gives the class is no member of it.
        outside = re.sub(r"^\(.*?\)( *(->|:)? *\S+`)?", "", mention.after[:40])
        is_apart = re.search(r"(?i)f[ou]n[ck]|helper|\ufffc|->", near)
        is_beside = kind.short_name in identifiers(f"{mention.before[-25:]} {outside[:15]}") and not is_apart
        if kind.short_name != mention.name and (is_method or is_home or is_beside):
            return kind
    if not is_method:
        return None
    related = lexical_scores(index, goal.words)
    options = [
        *(s for path in goal.files for s in index.symbols(path)),
        *sorted(related, key=lambda s: -related[s]),
    ]
    kinds = (symbol if symbol.kind == "class" else index.resolver.owner(symbol) for symbol in options)
    return next((kind for kind in kinds if kind and not in_tests(kind)), None)


def _member(index: CodeIndex, kind: Symbol, name: str) -> Symbol:
    family = family_of(kind.path)
    line = kind.end + 1 if family in ("python", "go", "rust") else kind.end  # before the closing brace
    if family in ("go", "rust"):
        members = [s for s in index.symbols(kind.path) if s.name == f"{kind.name}.{s.short_name}"]
        own = [member for member in members if not _implements_trait(index, member)]
        line = own[-1].end + 1 if own else line
    return _gap(kind.path, f"{kind.name}.{name}", "method", line)


def _implements_trait(index: CodeIndex, member: Symbol) -> bool:
    headers = (
        line for line in reversed(index.lines(member.path)[: member.start]) if re.match(r"\s*impl\b", line)
    )
    return " for " in next(headers, "")


def _top_level(index: CodeIndex, path: str, name: str) -> Symbol:
    family, lines = family_of(path), index.lines(path)
    is_type = name[0].isupper() and family != "go"
    kinds = [symbol for symbol in index.symbols(path) if symbol.kind == "class"]
    if family == "java" and kinds and not is_type:
        return _member(index, kinds[0], name)
    ending = re.compile(r"if __name__ ==|#\[cfg\(test\)\]|module\.exports =|export \{|int main\(")
    defined = [s for s in index.symbols(path) if s.kind in ("function", "method", "class") and not s.is_test]
    after = max((symbol.start for symbol in defined if symbol.name != "main"), default=1) - 1
    line = next((at for at in range(after, len(lines)) if ending.match(lines[at])), len(lines))
    if (holder := index.at(path, line + 1)) and holder.kind != "lines":
        line = holder.start - 1
    while line and not lines[line - 1].strip():
        line -= 1
    return _gap(path, name, "class" if is_type else "function", line + 1)


def _gap(path: str, name: str, kind: SymbolKind, line: int) -> Symbol:
    return Symbol(path=path, name=name, kind=kind, start=line, body=line, end=line - 1)
