"""Which paths are kept from the model."""

from collections.abc import Collection, Sequence
from pathlib import Path

from ruchat.core.files import is_secret_path
from ruchat.workspace.git import trees
from ruchat.workspace.git.command import Git
from ruchat.workspace.git.environments import installed_among

IGNORE_FILE = ".ruchatignore"
RULE_FILES = (".gitignore", IGNORE_FILE)
PRIVATE = f"--exclude-per-directory={IGNORE_FILE}"
# Asked one by one, so that a `!` in one kind of file cannot undo a rule of the other.
_RULES = ("--exclude-standard", PRIVATE)


def hidden_among(
    git: Git, paths: Collection[str], roots: Sequence[Path], kinds: Sequence[str] = _RULES
) -> set[str]:
    """Secret and installed files, and those that the ignore files under any root name. None need exist."""
    installed = installed_among(paths, roots)
    paths = [path for path in paths if path not in installed]
    folders = {folder for path in paths for folder in trees.folders_of(path)}
    files = [path for path in paths if path not in folders]
    if not files:
        return installed
    hidden = installed | {path for path in files if is_secret_path(path)}
    # Git applies any kind of ignore file to an index, so the paths become one. No content is read.
    placeholder = trees.Entry(trees.PLAIN_FILE, git.value("hash-object", "--stdin"))
    with trees.scratch_index(git) as index:
        trees.set_entries(index, dict.fromkeys(sorted(files), placeholder))
        for root in roots:
            rooted = index.with_env(GIT_WORK_TREE=str(root))
            for rules in kinds:
                hidden.update(rooted.fields("ls-files", "-z", "--cached", "--ignored", rules))
    # One index cannot hold both `a` and `a/b`.
    return hidden | hidden_among(git, folders.intersection(paths), roots, kinds)
