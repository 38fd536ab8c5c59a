import subprocess

import pytest

from ruchat.core.errors import UsageError
from ruchat.core.repository import is_secret_path
from ruchat.git import repository as snapshots
from ruchat.git.repository import Repository
from tests.support.checkouts import ODD_NAMES, commit, install_hook, lines, state_of
from tests.support.repos import git, make_repo, write


def changed(repository):
    snapshot = repository.snapshot()
    return set(repository.changed_files(snapshot.head_tree, snapshot.tree))


def test_it_is_found_from_a_subfolder_whatever_git_variables_are_set(root, tmp_path, monkeypatch):
    other = make_repo(tmp_path / "other", {"x": "x"})
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    repository = Repository.discover(root / "src")
    assert (repository.root, repository.state_dir) == (root, root / ".git/ruchat")
    assert not repository.snapshot().dirty


def test_a_folder_that_is_no_repository_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"not a git repository.*git init"):
        Repository.discover(tmp_path)
    with pytest.raises(UsageError, match="not a folder"):
        Repository.discover(tmp_path / "missing")


def test_a_missing_or_old_git_is_named(root, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(UsageError, match="git was not found"):
        Repository.discover(root)
    install_hook(tmp_path, "echo git version 2.9.5", name="git", folder="bin")
    with pytest.raises(UsageError, match=r"2\.9\.5 is too old.*2\.38"):
        Repository.discover(root)


@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick"])
def test_an_operation_in_progress_is_refused(root, repository, command):
    git(root, "checkout", "-qb", "side")
    commit(root, {"a.py": "side\n"})
    git(root, "checkout", "-q", "main")
    commit(root, {"a.py": "main\n"})
    repository.require_ready()
    with pytest.raises(subprocess.CalledProcessError):
        git(root, command, "side")
    with pytest.raises(UsageError, match=f"git {command} is in progress"):
        repository.require_ready()


def test_a_missing_identity_is_refused_and_not_made_up(root, repository, private_user):
    (private_user / "gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    before = state_of(root)
    with pytest.raises(UsageError, match=r"user\.email"):
        repository.require_ready()
    assert state_of(root) == before


def test_a_snapshot_sees_all_work_and_disturbs_none(root, repository):
    write(root, {"a.py": "stashed\n"})
    git(root, "stash")
    write(root, {"a.py": "staged\n", "staged.py": "s\n", "intended.py": "i\n"})
    git(root, "add", "a.py", "staged.py")
    git(root, "add", "-N", "intended.py")
    write(root, {"a.py": "unstaged\n", "build/out": "x", **dict.fromkeys(ODD_NAMES, "new\n")})
    (root / "src/b.py").unlink()
    before = state_of(root)
    assert changed(repository) == {"a.py", "staged.py", "intended.py", "src/b.py", *ODD_NAMES}
    assert git(root, "show", f"{repository.snapshot().tree}:a.py") == "unstaged"
    assert state_of(root) == before


def test_files_and_folders_may_have_swapped_places(root, repository):
    (root / "a.py").unlink()
    (root / "src").rename(root / "a.py")
    (root / "src").symlink_to("a.py")
    assert changed(repository) == {"a.py", "a.py/b.py", "src", "src/b.py"}


def test_secrets_and_ignored_files_stay_out_of_a_snapshot(root, repository):
    commit(root, {".env": "OLD=1\n", ".ruchatignore": "notes/\n"})
    write(root, {".env": "NEW=1\n", "id_rsa": "key", "deploy.pem": "key", "notes/x": "x", ".env.example": ""})
    git(root, "add", "deploy.pem")
    assert changed(repository) == {".env.example"}


@pytest.mark.parametrize("path", ["a/.ENV", ".env.local", "prod.env", "example.com.key", ".aws/credentials"])
def test_secrets_are_known_by_name(path):
    assert is_secret_path(path)


@pytest.mark.parametrize("path", ["env.py", "secrets.py", ".env.sample", "id_rsa.pub", "keys/key.go"])
def test_code_and_templates_are_no_secrets(path):
    assert not is_secret_path(path)


def test_what_is_too_much_is_left_out_with_a_warning(root, repository, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_UNTRACKED_FILES", 5)
    write(root, {"dump.bin": bytes(snapshots.MAX_UNTRACKED_BYTES + 1), "new.py": "n\n"})
    write(root, {f"deps/{n}.js": "" for n in range(6)})
    make_repo(root / "nested", {"x": "x"})
    assert changed(repository) == {"new.py"}
    said = " ".join(repository.snapshot().warnings)
    assert all(name in said for name in ("10 MB: dump.bin", "deps/", "nested/"))


def test_a_repository_without_commits_has_a_snapshot(tmp_path):
    git(tmp_path, "init", "-q")
    write(tmp_path, {"a.py": "a\n"})
    repository = Repository.discover(tmp_path)
    assert repository.snapshot().head is None
    assert changed(repository) == {"a.py"}
    assert not (tmp_path / ".git/index").exists()


def test_a_diff_ignores_the_users_diff_programs(root, repository):
    git(root, "config", "diff.external", "false")
    git(root, "config", "color.ui", "always")
    write(root, {"a.py": lines(l5="five")})
    snapshot = repository.snapshot()
    assert repository.diff(snapshot.head_tree, snapshot.tree, context=0).endswith("\n-line 5\n+five\n")


def test_kept_trees_survive_gc_unseen_until_forgotten(root, repository):
    write(root, {"a.py": "only here\n"})
    tree, log = repository.snapshot().tree, git(root, "log", "--all")
    repository.keep("r1", tree, tree)
    repository.forget("r")
    git(root, "gc", "-q", "--prune=now")
    assert git(root, "show", f"{tree}:a.py") == "only here"
    assert git(root, "log", "--all") == log
    repository.forget("r1")
    git(root, "gc", "-q", "--prune=now")
    assert repository.git.resolve(tree, "tree") is None
