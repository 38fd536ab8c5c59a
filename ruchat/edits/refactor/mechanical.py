"""The changes that code alone can make, before a model is asked and after it has answered."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from ruchat.code.index import CodeIndex
from ruchat.code.languages import family_of
from ruchat.code.references import EVERYTHING, bindings, code_only
from ruchat.code.scopes import Scopes
from ruchat.code.sources import source_of
from ruchat.core.checks import Failure
from ruchat.core.intent import Intent
from ruchat.core.repository import is_test_path
from ruchat.core.text import regex
from ruchat.edits.refactor.importing import with_import, without_go_imports
from ruchat.edits.refactor.javascript_imports import with_export
from ruchat.edits.refactor.rename import renamed
from ruchat.goal.intent import read_goal

_IMPORTING_FAMILIES = ("python", "javascript", "rust", "go")
_UNDEFINED = regex(
    r"NameError: name '(\w+)' is not defined|ReferenceError: ([\w$]+) is not defined|\bundefined: (\w+)"
    r"|(?:cannot find [a-z ,]+|use of (?:undeclared|unresolved) [a-z ]+) `(\w+)`"
)


def mechanical_change(
    index: CodeIndex, goal: str, failures: Sequence[Failure], intent: Intent | None = None
) -> dict[str, str]:
    """Whole new texts for a goal that is only a rename, or for failures that only lack an import."""
    intent = intent or read_goal(index, goal).intent
    if intent.renames:
        return renamed(index, intent.renames)
    undefined: dict[str, set[str]] = defaultdict(set)
    for failure in failures or filter(None, [intent.traceback]):
        names = {"".join(found) for found in _UNDEFINED.findall(f"{failure.summary}\n{failure.detail}")}
        path = failure.locations[-1].path if failure.locations else failure.test_path
        if names and path and family_of(path) in _IMPORTING_FAMILIES:
            undefined[path] |= names
    return _changed(index, {path: _with_imports(index, path, names) for path, names in undefined.items()})


def completions(index: CodeIndex, old_texts: Mapping[str, str]) -> dict[str, str]:
    """The edited files, with the imports and exports that the edit forgot."""
    texts = {}
    for path, old in old_texts.items():
        family = family_of(path)
        if family not in _IMPORTING_FAMILIES or index.syntax.problems(path, index.text(path)):
            continue
        before, now = Scopes(path, old).unbound(), Scopes(path, index.text(path)).unbound()
        text = _with_imports(index, path, now.keys() - before.keys() - _maybe_globbed(index, path, now))
        if family == "go":
            text = without_go_imports(path, text, _unused_go_imports(path, text, before))
        if family == "javascript" and not is_test_path(path):
            for name in _names_to_export(index, path, old):
                text = with_export(path, text, name)
        texts[path] = text
    return _changed(index, texts)


def _changed(index: CodeIndex, texts: Mapping[str, str]) -> dict[str, str]:
    return {
        path: text
        for path, text in texts.items()
        if text != index.text(path) and not index.syntax.problems(path, text)
    }


def _with_imports(index: CodeIndex, path: str, names: Collection[str]) -> str:
    text = index.text(path)
    unbound = Scopes(path, text).unbound() if names else {}
    imported = index.resolver.bindings(path) if family_of(path) == "go" else {}  # Go's imports are strings
    for name in sorted(unbound.keys() & set(names) - set(imported)):
        if source := source_of(index, path, name, unbound[name]):
            uses = Scopes(path, text).names[name]
            text = with_import(path, text, source, uses, prefers_esm=_prefers_esm(index, path))
    return text


def _maybe_globbed(index: CodeIndex, path: str, names: Collection[str]) -> set[str]:
    """The names that a wildcard import may already bring."""
    globs = [each for each in index.resolver.bindings(path).get(EVERYTHING, []) if each.module != "super"]
    family = family_of(path)
    if not globs or family == "javascript":
        return set()
    if family == "rust" and all(not each.module.startswith("std") for each in globs):
        return {name for name in names if index.find(name)}
    return set(names)


def _prefers_esm(index: CodeIndex, path: str) -> bool:
    if not path.endswith(".js"):
        return not path.endswith(".cjs")
    manifests = [each for each in index.named("package.json") if path.startswith(posixpath.dirname(each))]
    return bool(manifests and re.search(r'"type"\s*:\s*"module"', index.text(max(manifests, key=len))))


def _unused_go_imports(path: str, text: str, used_before: Collection[str]) -> set[str]:
    """Another project's package may not be named like its folder, so only an earlier use proves its name."""
    used = re.findall(r"(?<![\w.])(\w+)\.|\.\.\.(\w+)\.", code_only(path, text))
    needed = {"".join(found) for found in used} | {"_", "C", EVERYTHING}
    return {
        binding.module
        for binding in bindings(path, text)
        if binding.local not in needed
        and (binding.local in used_before or "." not in binding.module.partition("/")[0])
    }


def _names_to_export(index: CodeIndex, path: str, old: str) -> list[str]:
    earlier = {symbol.name for symbol in index.syntax.definitions(path, old)}
    text = index.text(path)
    added = [s for s in index.symbols(path) if s.kind in ("function", "class") and s.name not in earlier]
    remaining = iter(text.split("\n"))
    only_added = all(line in remaining for line in old.split("\n") if line.strip())
    names = Scopes(path, text).names if added else {}

    def is_unused(name: str, start: int, end: int) -> bool:
        return not name.startswith("_") and all(
            start <= n.start_point[0] + 1 <= end for n in names.get(name, [])
        )

    return [
        symbol.name
        for symbol in added
        if (only_added and is_unused(symbol.name, symbol.start, symbol.end))
        or _is_wanted(index, path, symbol.name)
    ]


def _is_wanted(index: CodeIndex, path: str, name: str) -> bool:
    return any(
        binding.name == name
        or (not binding.name and re.search(rf"\b{re.escape(f'{binding.local}.{name}')}\b", index.text(user)))
        for user in index.search("uses", [name])
        if family_of(user) == "javascript"
        for binding in index.resolver.imports(user)
        if index.resolver.module_file(user, binding.module) == path
    )
