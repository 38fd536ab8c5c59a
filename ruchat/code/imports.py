"""Which names a file imports, and which files they come from."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ruchat.code.catalog import Catalog
from ruchat.code.languages import family_of
from ruchat.code.references import code_only

EVERYTHING = "*"
_JS_ENDINGS = (".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".mts", ".cts")


class Binding(NamedTuple):
    local: str  # the name in the importing file, or EVERYTHING
    module: str  # with slashes; starts with a dot when relative
    name: str = ""  # the name in the module; empty for the module itself


def bindings(path: str, text: str) -> list[Binding]:
    family = family_of(path)
    if family in ("python", "rust"):
        text = code_only(path, text)
    return list(_READERS[family](text)) if family else []


def _aliases(listing: str) -> Iterator[tuple[str, str]]:
    """(name, local name) for `a, b as c, d: e`."""
    for item in listing.split(","):
        if names := re.findall(r"[\w$.*]+", re.sub(r"^\s*type\s|=.*", "", item)):
            yield names[0], names[-1]


def _python(text: str) -> Iterator[Binding]:
    statement = r"^[ \t]*(?:from[ \t]+(\.*)([\w.]*)[ \t]+)?import[ \t]+(\([^)]*\)|[^\n;]*)"
    for dots, module, listing in re.findall(statement, text.replace("\\\n", " "), re.MULTILINE):
        prefix = "./" + "../" * (len(dots) - 1) if dots else ""
        for name, local in _aliases(listing):
            if dots or module:
                yield Binding(local, prefix + module.replace(".", "/"), name.strip("*"))
            else:
                yield Binding(local, name.replace(".", "/"))
                if "." in local:
                    yield Binding(local.partition(".")[0], name.partition(".")[0])


def _javascript(text: str) -> Iterator[Binding]:
    source = r"""\s*['"]([^'"\n]+)['"]"""
    loading = rf"(?:await\s+)?(?:require|import)\({source}\s*\)(?:\.(\w+))?"
    for clause, module in re.findall(rf"\b(?:import|export)\b([\w$\s,{{}}*]{{1,2000}}?)from{source}", text):
        outside, _, inside = clause.partition("{")
        yield from (Binding(local, module, name) for name, local in _aliases(inside))
        yield from (Binding(local, module) for _, local in _aliases(outside))
    for target, module, member in re.findall(rf"(\{{[^{{}}]*\}}|(?<![\w$])[\w$]+)\s*=\s*{loading}", text):
        if target.startswith("{"):
            yield from (Binding(local, module, name) for name, local in _aliases(target))
        else:
            yield Binding(EVERYTHING if target == "exports" else target, module, member)
    for module, _ in re.findall(rf"\.\.\.{loading}", text):
        yield Binding(EVERYTHING, module)
    for name, module, member in re.findall(rf"\b(\w+):\s*{loading}", text):
        yield Binding(name, module, member)


def _rust(text: str) -> Iterator[Binding]:
    for tree in re.findall(r"\buse\s+([\w\s:{},*]+);", text):
        prefixes: list[list[str]] = [[]]
        for item, closer in re.findall(r"([^{},]*)([{},]|$)", tree):
            item, _, alias = item.partition(" as ")
            parts = prefixes[-1] + [part for part in re.findall(r"[\w*]+", item) if part != "self"]
            if closer == "{":
                prefixes.append(parts)
            elif item.strip() and parts:
                yield Binding(alias.strip() or parts[-1], "/".join(parts[:-1]), parts[-1].strip("*"))
            if closer == "}" and len(prefixes) > 1:
                prefixes.pop()


def _go(text: str) -> Iterator[Binding]:
    for group in re.findall(r"^import\s*(\([^)]*\)|.*)", text, re.MULTILINE):
        for alias, module in re.findall(r'([\w.]+ )?"([^"]+)"', group):
            local = alias.strip() or re.sub(r"/v\d+$", "", module).rpartition("/")[2]
            yield Binding(EVERYTHING if local == "." else local, module)


def _java(text: str) -> Iterator[Binding]:
    for module, name in re.findall(r"^import\s+(?:static\s+)?([\w.]+)\.([\w*]+);", text, re.MULTILINE):
        yield Binding(name, module.replace(".", "/"), name.strip("*"))


def _c(text: str) -> Iterator[Binding]:
    for header in re.findall(r'^[ \t]*#\s*include\s*["<]([^">\n]+)', text, re.MULTILINE):
        yield Binding(EVERYTHING, posixpath.splitext(header)[0])


_READERS: dict[str, Callable[[str], Iterator[Binding]]] = {
    "python": _python,
    "javascript": _javascript,
    "rust": _rust,
    "go": _go,
    "java": _java,
    "c": _c,
}


def module_file(catalog: Catalog, importer: str, module: str) -> str | None:
    """The Python or JavaScript file that a module's name stands for."""
    is_python = family_of(importer) == "python"
    is_relative = module.startswith(".")
    base = posixpath.normpath(posixpath.join(posixpath.dirname(importer), module)) if is_relative else module
    if is_python:
        names = [f"{base}.py", f"{base}/__init__.py"]
    else:
        base = re.sub(r"^[@~#]/|\.[cm]?[jt]sx?$", "", base)
        names = [f"{base}{index}{ending}" for index in ("", "/index") for ending in _JS_ENDINGS]
        names += [f"{base}/{folder}/index{ending}" for folder in ("src", "lib") for ending in _JS_ENDINGS]
    if is_relative:
        return next((name for name in map(posixpath.normpath, names) if name in catalog.paths), None)
    found = [
        path
        for name in names
        for path in catalog.named(name)
        # A package's own modules are not importable by their bare names.
        if path == name or f"{path.removesuffix(name)}__init__.py" not in catalog.paths
    ]
    return max(found, key=lambda path: (shared_folders(path, importer), -len(path)), default=None)


def shared_folders(one: str, other: str) -> int:
    pairs = list(zip(one.split("/")[:-1], other.split("/")[:-1], strict=False))
    return next((number for number, (left, right) in enumerate(pairs) if left != right), len(pairs))
