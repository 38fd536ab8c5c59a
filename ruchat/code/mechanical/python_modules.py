"""Between dotted names and places: a module's path without its ending, perhaps with a name after it."""

import posixpath
import sys
from collections.abc import Collection, Iterator

from ruchat.code.index import CodeIndex
from ruchat.core.words import identifiers


def place_of(path: str) -> str:
    return posixpath.splitext(path)[0].removesuffix("/__init__")


def prefixes(place: str) -> Iterator[str]:
    """The place itself, then each folder above it."""
    while place:
        yield place
        place = posixpath.dirname(place)


def locate(index: CodeIndex, importer: str, dotted: str) -> tuple[str, str | None] | None:
    """The place that a name means, and the folder that it counts from unless it is relative."""
    steps = dotted.lstrip(".").replace(".", "/")
    if dots := len(dotted) - len(dotted.lstrip(".")):
        folder = importer.split("/")[:-dots]
        return "/".join([*folder, steps]).strip("/"), None
    for module in prefixes(steps):
        if (file := index.resolver.module_file(importer, module)) is None:
            continue
        if module in sys.stdlib_module_names and not _uses_any(index, importer, file):
            return None
        root = place_of(file).removesuffix(module)
        return root + steps, root
    return None


def _uses_any(index: CodeIndex, user: str, path: str) -> bool:
    """Tells a module of the project from its namesake in the standard library."""
    return bool(identifiers(index.text(user)) & {symbol.name for symbol in index.symbols(path)})


def import_root(paths: Collection[str], place: str) -> str:
    """The folder that has to be on Python's path, with its slash."""
    packages = [folder for folder in prefixes(place) if f"{folder}/__init__.py" in paths]
    if packages:
        return packages[-1].removesuffix(posixpath.basename(packages[-1]))
    return next((f"{folder}/" for folder in prefixes(place) if posixpath.basename(folder) == "src"), "")


def absolute(paths: Collection[str], place: str, root: str | None) -> str:
    """Counted from the root that the importer used before, where that still leads there."""
    usual = import_root(paths, place)
    if root is None or not place.startswith(root) or (usual.endswith("src/") and len(usual) > len(root)):
        root = usual
    return place.removeprefix(root).replace("/", ".")


def relative(paths: Collection[str], place: str, importer: str) -> str:
    """Absolute after all, where the two share no package."""
    folder = posixpath.dirname(importer)
    shared = posixpath.commonpath([folder, place])
    if len(shared) <= len(import_root(paths, place)) and "__init__.py" not in paths:
        return absolute(paths, place, None)
    steps = posixpath.relpath(f"/{place}", f"/{folder}").split("/")
    return "." * (steps.count("..") + 1) + ".".join(step for step in steps if step.strip("."))
