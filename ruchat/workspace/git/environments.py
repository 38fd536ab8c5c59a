"""Folders of installed packages: virtual environments, by any name, and node_modules."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from ruchat.workspace.git import trees

_NAMES = ("node_modules", "site-packages")
_MARKERS = ("pyvenv.cfg", "conda-meta")


def is_python_environment(folder: str | Path) -> bool:
    return any(os.access(f"{folder}/{marker}", os.F_OK) for marker in _MARKERS)


def is_environment(folder: Path) -> bool:
    return folder.name in _NAMES or is_python_environment(folder)


def installed_among(paths: Collection[str], roots: Sequence[Path]) -> set[str]:
    """The paths inside an environment, whether a root has it or only the paths tell of it."""
    parents = {path.rpartition("/")[0] for path in paths} - {""}
    folders = parents.union(*map(trees.folders_of, parents))
    names = folders.union(paths)
    inside: set[str] = set()
    for folder in sorted(folders):  # outermost first, so that nothing inside one is looked up
        above, _, name = folder.rpartition("/")
        if (
            above in inside
            or name in _NAMES
            or any(f"{folder}/{marker}" in names for marker in _MARKERS)
            or any(is_python_environment(f"{root}/{folder}") for root in roots)
        ):
            inside.add(folder)
    return {path for path in paths if path.rpartition("/")[0] in inside} if inside else set()
