import shutil
import subprocess

import pytest

from ruchat.core.errors import ForbiddenPathError
from ruchat.git.apply import apply_commit, undo_commit
from tests.support.checkouts import commit, lines, run
from tests.support.repos import git, write


def with_git_crypt(root):
    if not shutil.which("git-crypt"):
        pytest.skip("git-crypt is not installed")
    subprocess.run(["git-crypt", "init"], cwd=root, check=True, capture_output=True)
    return "git-crypt"


def with_a_key_in_the_git_folder(root):
    write(root, {".git/keys/mine": "n-za-m"})
    for side in ("clean", "smudge"):
        git(
            root,
            "config",
            f"filter.mine.{side}",
            'key=$(cat "$(git rev-parse --git-dir)/keys/mine") && tr a-z $key',
        )
    git(root, "config", "filter.mine.required", "true")
    return "mine"


@pytest.mark.parametrize("set_up", [with_git_crypt, with_a_key_in_the_git_folder])
def test_an_unlocked_repository_works_and_its_encrypted_files_are_secrets(
    root, repository, cache, open_worktree, set_up
):
    commit(root, {".gitattributes": f"prod.conf filter={set_up(root)}\n", "prod.conf": "hush\n"})
    worktree = open_worktree()
    assert (worktree.path / "prod.conf").read_text() == "hush\n" and "prod.conf" not in worktree.blobs()
    with pytest.raises(ForbiddenPathError):
        worktree.read("prod.conf")
    delivery = run(root, cache, {"a.py": lines(l2="fixed")})
    assert delivery.files == apply_commit(repository, delivery.commit).files == ("a.py",)
    assert git(root, "status", "--short") == ""


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_a_file_in_lfs_is_applied_as_content_and_committed_as_a_pointer(root, repository, cache):
    git(root, "lfs", "install", "--local")
    git(root, "lfs", "track", "*.csv")
    commit(root, {"a.csv": "old\n"})
    fix = run(root, cache, {"a.csv": "new\n"}).commit
    applied = apply_commit(repository, fix)
    assert (root / "a.csv").read_text() == "new\n" and "oid sha256:" in git(root, "show", "HEAD:a.csv")
    undo_commit(repository, fix, applied)
    assert ((root / "a.csv").read_text(), git(root, "status", "--short")) == ("old\n", "")
