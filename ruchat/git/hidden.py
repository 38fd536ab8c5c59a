"""Which paths are kept from the model: secrets, ignored files, virtual environments and node_modules."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from ruchat.core.repository import is_secret_path
from ruchat.git import trees
from ruchat.git.command import Git
from ruchat.git.filters import encrypted_among
from ruchat.git.ignore_files import IGNORE_FILE, private_rules

_NAMES = ("node_modules", "site-packages")
_MARKERS = ("pyvenv.cfg", "conda-meta")


def is_python_environment(folder: str | Path) -> bool:
    return any(os.access(f"{folder}/{marker}", os.F_OK) for marker in _MARKERS)


def is_environment(folder: Path) -> bool:
    return folder.name in _NAMES or is_python_environment(folder)


def installed_among(paths: Collection[str], roots: Sequence[Path]) -> set[str]:
    """The paths inside an environment, whether a root has it or only the paths tell of it."""
    folders = _folders_above(paths)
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


def hidden_among(
    git: Git, paths: Collection[str], roots: Sequence[Path], *, with_gitignore: bool = True
) -> set[str]:
    """Secret and installed files, and those that the ignore files under any root name. None need exist.

    The first root is the user's checkout.
    """
    installed = installed_among(paths, roots)
    paths = [path for path in paths if path not in installed]
    folders = _folders_above(paths)
    files = [path for path in paths if path not in folders]
    if not files:
        return installed
    hidden = installed | {path for path in files if is_secret_path(path)} | encrypted_among(git, files)
    # Git applies any kind of ignore file to an index, so the paths become one. No content is read.
    placeholder = trees.TreeEntry(trees.PLAIN_FILE, git.about([], "hash-object", "--stdin").decode().strip())
    with trees.scratch_index(git) as index:
        trees.set_entries(index, dict.fromkeys(sorted(files), placeholder))
        for root in roots:
            # Asked one by one, so that a `!` in one kind of file cannot undo a rule of the other.
            hidden.update(_ignored(index, root, "--exclude-standard") if with_gitignore else ())
            with private_rules(root, {"", *folders}, must_read=root == roots[0]) as copy:
                hidden.update(_ignored(index, copy, f"--exclude-per-directory={IGNORE_FILE}") if copy else ())
    # One index cannot hold both `a` and `a/b`.
    return hidden | hidden_among(git, folders.intersection(paths), roots, with_gitignore=with_gitignore)


def _folders_above(paths: Collection[str]) -> set[str]:
    parents = {path.rpartition("/")[0] for path in paths} - {""}
    return parents.union(*map(trees.folders_of, parents))


def _ignored(index: Git, root: Path, rules: str) -> list[str]:
    return index.with_env(GIT_WORK_TREE=str(root)).fields("ls-files", "-z", "--cached", "--ignored", rules)
