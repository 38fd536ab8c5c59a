"""Adds the imports and exports that new definitions need, and no others."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ruchat.core.repository import basename
from ruchat.core.symbols import Import, Syntax
from ruchat.core.text import regex
from ruchat.edits.document import Document, Splice, lines_of, loose
from ruchat.goal.permissions import mentions

# Statements that import a list of names, as (prefix, list, suffix).
_LISTS = tuple(
    regex(pattern)
    for pattern in (
        r"(from \S+ import )\(?([^()]+)\)?()",
        r"((?:import(?: type)?|const|let|var) \{ ?)([^{}]+?)( ?\}.*)",
        r"(use \S+::\{) ?([^{}]+)(\};)",
        r"(import )([\w., ]+)()",
    )
)
_BOUND = regex(
    r"(?:import (?:type )?(?:\* as )?|(?:const|let|var) )(\w+)(?:,| from| =)|(?:use|import) .*?(\w+);"
)
_GO_SPEC = regex(r'(?:([\w.]+) +)?"([^"]+)"')
_PROLOGUE = regex(r"package |['\"]use strict|#!|//!|#pragma once|#(ifndef|define) \w+_H\w*$")
_EXPORT_LIST = regex(r"^(?:module\.exports = |export )\{([^{}]*)\};?$", re.M)


@dataclass(frozen=True)
class _Binding:
    name: str  # empty where the statement does not say what it brings in
    item: str
    prefix: str = ""
    suffix: str = ""


def add_imports(
    path: str, document: Document, offered: Sequence[Import], defined: Collection[str], syntax: Syntax
) -> None:
    language = syntax.language(path) or ""
    for statement in {item.text: item for item in offered}.values():
        present = syntax.imports(path, document.text)
        bound = {binding.name or binding.item for item in present for binding in _bindings(item, language)}
        brought = _bindings(statement, language)
        wanted = [
            binding
            for binding in brought
            if (binding.name or binding.item) not in bound
            and binding.name not in defined
            and _is_needed(binding, path, document.text, language)
        ]
        if wanted:
            document.apply(
                _insertion(document.lines, present, _written(statement, wanted, brought, language))
            )


def drop_unused_go_imports(path: str, document: Document, before: str, syntax: Syntax) -> None:
    """Go rejects an import whose last use an edit took away, and a definition cannot say to remove it."""
    text = document.text
    for item in reversed(syntax.imports(path, text)):
        for index in range(item.end - 1, item.start - 2, -1):
            names = [binding.name for binding in _go_bindings(document.lines[index])]
            if (
                len(names) == 1
                and mentions(before, names[0])
                and _uses(before, names[0])
                and not _uses(text, names[0])
            ):
                document.apply(Splice(index, index + 1, []))


def add_exports(document: Document, statements: Sequence[str], added: Collection[str]) -> None:
    """Exports those of the new JavaScript definitions that the reply exports."""
    text = "\n".join(statements)
    listed = [name for found in _EXPORT_LIST.finditer(text) for name in re.findall(r"\w+", found[1])]
    names = [name for name in dict.fromkeys(listed) if name in added]
    existing = _EXPORT_LIST.search(document.text)
    if names and existing and (items := existing[1].rstrip()):
        gap = re.match(r"\s*\n[ \t]*", items)
        more = "".join(f",{gap[0] if gap else ' '}{name}" for name in names) + "," * items.endswith(",")
        at = existing.start(1) + len(items)
        document.replace_all(lines_of(document.text[:at].removesuffix(",") + more + document.text[at:]))
    elif names and not re.search(r"\bexports?\b", document.text):
        document.replace_all([*document.lines, "", *lines_of(next(_EXPORT_LIST.finditer(text))[0])])
    single = (re.fullmatch(r"(?:module\.)?exports\.\w+ = (\w+);?", line) for line in statements)
    if lines := [found[0] for found in single if found and found[1] in added]:
        document.apply(Splice(len(document.lines), len(document.lines), lines))


def imported_names(statements: Sequence[Import], language: str) -> dict[str, str]:
    """For each name, the statement that would bring it in alone."""
    bindings = (binding for statement in statements for binding in _bindings(statement, language))
    return {each.name: each.prefix + each.item + each.suffix for each in bindings if each.name}


def _uses(text: str, package: str) -> bool:
    return re.search(rf'(?<![\w"/.]){re.escape(package)}\.\w', text) is not None


def _go_bindings(text: str) -> list[_Binding]:
    return [
        _Binding((spec[1] or re.sub(r"[/.]v\d+$", "", spec[2]).rpartition("/")[2]).strip("_."), spec[0])
        for spec in _GO_SPEC.finditer(text.removeprefix("import"))
    ]


def _bindings(statement: Import, language: str) -> list[_Binding]:
    if language == "go":
        return _go_bindings(statement.text)
    text = loose(re.sub(r"\s(#|//) .*|\\\n", " ", statement.text))
    for pattern in _LISTS:
        if listed := pattern.fullmatch(text):
            items = [item.strip() for item in listed[2].split(",") if item.strip()]
            return [_Binding(_listed_name(item, listed[1]), item, listed[1], listed[3]) for item in items]
    single = _BOUND.match(text)
    return [_Binding(single[1] or single[2] if single else "", text)]


def _listed_name(item: str, prefix: str) -> str:
    name = re.split(r"[ :]", item)[-1]
    if name == "self":
        return prefix.removesuffix("::{").rpartition("::")[2].removeprefix("use ")
    return prefix + name if name == "*" else name


def _is_needed(binding: _Binding, path: str, text: str, language: str) -> bool:
    own_module = basename(path).partition(".")[0]
    source = binding.prefix + binding.item + binding.suffix
    if re.search(rf"^(from|import) [\w.]*\b{re.escape(own_module)}( import \*)?$|super::\*", source):
        return "." in source and not source.endswith("*") and mentions(text, binding.name)
    if language == "go":
        return not binding.name or _uses(text, binding.name)
    # A Rust trait works without being named.
    unnamed = not binding.name or binding.name.endswith("*") or language == "rust" or "__future__" in source
    return unnamed or mentions(text, binding.name.partition(".")[0])


def _written(statement: Import, wanted: list[_Binding], brought: list[_Binding], language: str) -> list[str]:
    if language == "go":
        return [f"import {binding.item}" for binding in wanted]
    if wanted == brought:
        return lines_of(statement.text)
    line = wanted[0].prefix + ", ".join(binding.item for binding in wanted) + wanted[0].suffix
    return [re.sub(r"::\{(?!self)(\w+)\}", r"::\1", line)]


def _insertion(lines: Sequence[str], present: Sequence[Import], new: list[str]) -> Splice:
    if not present:
        at = _after_prologue(lines)
        following = lines[at : at + 1]
        gap = [""] * (2 if re.match(r"(async )?def |class .*:|@", "".join(following)) else 1)
        return Splice(at, at, [""] * bool(at) + new + (gap if following and following[0].strip() else []))
    if "__future__" in new[0]:
        return Splice(present[0].start - 1, present[0].start - 1, new)
    last = present[0]
    for item in present[1:]:  # the leading run only: a late import may rely on the code before it
        if any(re.match(r"\w|#\s*if", line) for line in lines[last.end : item.start - 1]):
            break
        last = item
    if lines[last.start - 1].strip() == "import (":
        specs = ["\t" + line.removeprefix("import ") for line in new]
        inside = range(last.start, last.end - 1)
        at = next((index for index in inside if not "" < lines[index] < specs[0]), last.end - 1)
        return Splice(at, at, specs)
    module = re.match(r"from \S+ import (?=[\w, ]+$)", new[0])
    for item in present if module else ():
        if module and re.fullmatch(re.escape(module[0]) + r"[\w, ]+", lines[item.start - 1]):
            return Splice(item.start - 1, item.end, [f"{lines[item.start - 1]}, {new[0][module.end() :]}"])
    return Splice(last.end, last.end, new)


def _after_prologue(lines: Sequence[str]) -> int:
    """Past the shebang, licence, docstring and package line, but not a comment on the first definition."""
    end, closer = 0, ""
    for index, line in enumerate(lines):
        opener = None if closer else re.match(r"[rRuU]?(\"\"\"|''')|/\*", line)
        if opener or closer:
            closer = closer or (opener and opener[1]) or "*/"
            if closer not in line[opener.end() if opener else 0 :]:
                continue
            detached, closer = closer != "*/", ""
        elif _PROLOGUE.match(line) or (index < 2 and re.match(r"#.*coding[:=]", line)):
            detached = True
        elif re.match(r"#( |$)|//", line):
            detached = False
        elif line.strip():
            break
        else:
            continue
        if detached or not "".join(lines[index + 1 : index + 2]).strip():
            end = index + 1
    return end
