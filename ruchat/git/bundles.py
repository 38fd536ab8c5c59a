"""Commits as files, to travel between machines."""

import secrets
from pathlib import Path

from ruchat.git import trees
from ruchat.git.repository import Repository


def stand_in(repository: Repository, tree: str) -> str:
    """A commit of the tree with no history. It has the same id on every machine."""
    return trees.scratch_commit(repository.git.with_settings({"i18n.commitEncoding": "UTF-8"}), tree)


def pack(repository: Repository, commit: str, file: Path, without: str | None = None) -> None:
    ref = f"refs/ruchat/bundles/{secrets.token_hex(8)}"  # a bundle holds only what a ref names
    repository.update_refs(f"create {ref}\0{commit}")
    try:
        repository.git.call(
            "bundle", "create", "--quiet", str(file), ref, *([f"^{without}"] if without else [])
        )
    finally:
        repository.update_refs(f"delete {ref}\0")


def unpack(repository: Repository, file: Path) -> None:
    """Adds its objects, and moves no ref."""
    repository.git.call("bundle", "unbundle", str(file))


def first_commit(repository: Repository) -> str:
    return repository.git.value("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")
