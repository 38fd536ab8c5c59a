"""Where an undefined name comes from, if there is just one answer."""

from __future__ import annotations

import builtins
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ruchat.code.catalog import in_tests
from ruchat.code.imports import Binding
from ruchat.code.index import CodeIndex
from ruchat.code.languages import family_of
from ruchat.code.mechanical.exports import is_exported
from ruchat.code.mechanical.standard import PREDEFINED, Source, standard_source
from ruchat.code.mechanical.trees import member_after
from ruchat.core.files import is_test_path
from ruchat.core.symbols import Symbol

if TYPE_CHECKING:
    from tree_sitter import Node


def source_of(index: CodeIndex, path: str, name: str, uses: Sequence[Node]) -> Source | None:
    family = family_of(path)
    if hasattr(builtins, name) if family == "python" else name in PREDEFINED.get(family, ()):
        return None
    standard = standard_source(family, name, {member_after(use) for use in uses})
    own = [
        symbol
        for symbol in index.find(name)
        if symbol.name == name
        and family_of(symbol.path) == family
        and (is_test_path(path) or not in_tests(symbol))
        and (family != "go" or posixpath.dirname(symbol.path) == posixpath.dirname(path))
    ]
    if not own:
        return standard
    if standard or len({symbol.path for symbol in own}) > 1 or own[0].path == path or in_tests(own[0]):
        return None
    module = _module_of(index, path, own[0])
    return Source(module, name, is_standard=False) if module else None


def imports_of(index: CodeIndex, path: str) -> list[Binding]:
    return [binding for each in index.resolver.bindings(path).values() for binding in each]


def _module_of(index: CodeIndex, path: str, symbol: Symbol) -> str | None:
    family = family_of(path)
    if family == "rust":
        return _rust_module(index, path, symbol)
    if family == "go" or _leads_to(index, symbol.path, path):
        return None
    if family == "python":
        return _python_module(index, path, symbol.path)
    is_available = is_exported(symbol.path, index.text(symbol.path), symbol.name)
    return javascript_module(index, path, symbol.path) if is_available else None


def _imported_files(index: CodeIndex, path: str) -> Iterator[str]:
    for binding in imports_of(index, path):
        for module in (binding.module, posixpath.join(binding.module, binding.name).rstrip("/")):
            if found := index.resolver.module_file(path, module):
                yield found


def _leads_to(index: CodeIndex, start: str, goal: str) -> bool:
    reached = [start]
    for path in reached:
        reached += sorted(set(_imported_files(index, path)).difference(reached))
    return goal in reached


def _python_module(index: CodeIndex, path: str, target: str) -> str | None:
    module = target.removesuffix(".py").removesuffix("/__init__")
    local = [b for b in imports_of(index, path) if index.resolver.module_file(path, b.module)]
    top = posixpath.dirname(target)
    while top and f"{top}/__init__.py" in index.paths:
        top = posixpath.dirname(top)
    in_package = f"{posixpath.dirname(path)}/__init__.py" in index.paths and (
        posixpath.commonpath([path, target]) != top and path.startswith(top)
    )
    if any(binding.module.startswith(".") for binding in local) and in_package:
        steps = posixpath.relpath(f"/{module}", f"/{posixpath.dirname(path)}").split("/")
        spelt = "." * (steps.count("..") + 1) + ".".join(step for step in steps if step.strip("."))
    elif same := [b.module for b in local if index.resolver.module_file(path, b.module) == target]:
        spelt = same[0].replace("/", ".")
    else:
        is_rooted = any(binding.module.startswith(f"{top}/") for binding in local)
        is_on_path = not is_rooted and (
            top in ("src", posixpath.dirname(path)) or top != posixpath.dirname(target)
        )
        spelt = (module.removeprefix(f"{top}/") if is_on_path else module).replace("/", ".")
    return spelt if re.fullmatch(r"[\w.]+", spelt) and not re.search(r"\b\d", spelt) else None


def javascript_module(index: CodeIndex, path: str, target: str) -> str:
    relative = [binding.module for binding in imports_of(index, path) if binding.module.startswith(".")]
    if same := [module for module in relative if index.resolver.module_file(path, module) == target]:
        return same[0]
    stem, extension = posixpath.splitext(posixpath.relpath(f"/{target}", f"/{posixpath.dirname(path)}"))
    endings = [posixpath.splitext(module)[1] for module in relative]
    if "ts" in extension:
        extension = next((ending for ending in endings if ending in (".js", ".ts")), "")
    elif endings and not any(endings) and extension in (".js", ".jsx"):
        extension = ""
    return ("" if stem.startswith("../") else "./") + stem + extension


def _rust_module(index: CodeIndex, path: str, symbol: Symbol) -> str | None:
    crate, source, inner = f"/{symbol.path}".rpartition("/src/")
    is_public = re.search(r"^pub\b", index.source(symbol), re.MULTILINE) or inner in ("lib.rs", "main.rs")
    if not source or not is_public or inner.startswith("bin/") or not f"/{path}".startswith(f"{crate}/"):
        return None
    steps = [step for step in inner.removesuffix(".rs").split("/") if step not in ("lib", "main", "mod")]
    own = f"/{path}".removeprefix(f"{crate}/")
    has_library = f"{crate}/src/lib.rs"[1:] in index.paths
    if own.startswith("src/") and not (has_library and own.startswith(("src/main.rs", "src/bin/"))):
        return "::".join(["crate", *steps])
    package = re.search(r'^name\s*=\s*"(.+)"', index.text(f"{crate}/Cargo.toml"[1:]), re.MULTILINE)
    return "::".join([package[1].replace("-", "_"), *steps]) if package and inner != "main.rs" else None
