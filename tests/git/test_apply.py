import signal

import pytest

from ruchat.core.errors import RuchatError, UsageError
from ruchat.git import landing
from ruchat.git.apply import Conflict, apply_commit, undo_commit
from tests.support.checkouts import ODD_NAMES, commit, files_in, lines, run, state_of
from tests.support.repos import git, write


@pytest.fixture
def fix(root, cache):
    return run(root, cache, {"a.py": lines(l2="fixed"), "new/c.py": "c\n", "src/b.py": None}).commit


def test_a_clean_checkout_gains_the_very_commit_and_undo_reverts_it(root, repository, fix):
    before = files_in(root)
    applied = apply_commit(repository, fix)
    assert (applied.mode, applied.commit, applied.files) == ("commit", fix, ("a.py", "new/c.py", "src/b.py"))
    assert git(root, "rev-parse", "main") == fix
    assert git(root, "diff-files") == git(root, "status", "--short") == ""
    assert apply_commit(repository, fix).mode == "already"
    assert undo_commit(repository, fix, applied).mode == "commit"
    assert git(root, "log", "-1", "--format=%s") == 'Revert "Fix it"'
    assert files_in(root) == before and not (root / "new").exists()
    assert undo_commit(repository, fix, applied).mode == "already"
    assert apply_commit(repository, fix).mode == "commit"


def test_later_commits_and_work_in_other_files_are_kept(root, repository, fix):
    commit(root, {"a.py": lines(l15="later"), "d.py": "d\n"})
    write(root, {"d.py": "stashed\n"})
    git(root, "stash")
    write(root, {"d.py": "staged\n"})
    git(root, "add", "d.py")
    write(root, {"d.py": "unstaged\n", "untracked": "u"})

    def work():
        return [
            git(root, *call) for call in (["status", "-s"], ["diff"], ["diff", "--cached"], ["stash", "list"])
        ]

    before = work()
    applied = apply_commit(repository, fix)
    assert git(root, "log", "-1", "--format=%H %s") == f"{applied.commit} Fix it"
    assert (root / "a.py").read_text() == lines(l2="fixed", l15="later")
    assert work() == before
    undo_commit(repository, fix, applied)
    assert (root / "a.py").read_text() == lines(l15="later")
    assert work() == before


@pytest.mark.parametrize("staged", [False, True])
def test_work_in_the_same_file_makes_it_an_edit(root, repository, fix, staged):
    write(root, {"a.py": lines(l15="mine")})
    (root / "a.py").chmod(0o600)
    if staged:
        git(root, "add", "a.py")
    before = state_of(root)
    applied = apply_commit(repository, fix)
    assert (applied.mode, applied.commit) == ("files", None)
    assert (root / "a.py").read_text() == lines(l2="fixed", l15="mine")
    assert (root / "a.py").stat().st_mode & 0o777 == 0o600
    assert state_of(root)[1:] == before[1:]
    assert undo_commit(repository, fix, applied).mode == "files"
    assert state_of(root) == before


def test_work_that_is_only_in_the_index_is_kept(root, repository, fix):
    write(root, {"a.py": lines(l15="staged")})
    git(root, "add", "a.py")
    write(root, {"a.py": lines()})
    assert apply_commit(repository, fix).mode == "files"
    assert "staged" in git(root, "show", ":a.py")


def test_the_labelled_parent_is_not_brought_in(root, repository, cache):
    write(root, {"a.py": lines(l2="mine"), "notes": "n"})
    delivery = run(root, cache, {"a.py": lines(l2="fixed")})
    (root / "notes").unlink()
    assert apply_commit(repository, delivery.commit).files == ("a.py",)
    assert git(root, "status", "--short") == "M a.py"


@pytest.mark.parametrize(
    ("mine", "hide"),
    [("a.py", None), ("src/b.py", None), ("new/c.py", None), ("new", None)]
    + [(path, "ignore") for path in ("new/c.py", "new", "new/c.py/inner")]
    + [("a.py", "--assume-unchanged"), ("a.py", "--skip-worktree")],
)
def test_a_conflict_names_the_file_and_changes_nothing(root, repository, fix, mine, hide):
    if hide == "ignore":
        write(root, {".git/info/exclude": "new\n"})
    elif hide:
        git(root, "update-index", hide, mine)
    write(root, {mine: lines(l2="mine")})
    before = state_of(root)
    with pytest.raises(Conflict) as conflict:
        apply_commit(repository, fix)
    assert conflict.value.files == (mine,) and mine in str(conflict.value)
    assert state_of(root) == before


def test_the_change_follows_a_renamed_file(root, repository, fix):
    git(root, "mv", "a.py", "moved.py")
    commit(root, {})
    apply_commit(repository, fix)
    assert (root / "moved.py").read_text() == lines(l2="fixed")


@pytest.mark.parametrize("by_hand", ["merged", "committed"])
def test_undo_copes_with_what_the_user_did_by_hand(root, repository, fix, by_hand):
    applied = None
    if by_hand == "merged":
        git(root, "merge", "--no-ff", "-m", "Merge", fix)
    else:
        write(root, {"a.py": lines(l10="mine")})
        applied = apply_commit(repository, fix)
    commit(root, {"a.py": lines(l2="fixed", l15="later")})
    assert undo_commit(repository, fix, applied).mode == "commit"
    assert (root / "a.py").read_text() == lines(l15="later")
    assert git(root, "status", "--short") == ""


def test_undo_refuses_to_take_later_work_with_it(root, repository, fix):
    applied = apply_commit(repository, fix)
    commit(root, {"a.py": lines(l2="fixed better")})
    before = state_of(root)
    with pytest.raises(Conflict, match=r"a\.py"):
        undo_commit(repository, fix, applied)
    assert apply_commit(repository, fix).mode == "already"
    assert state_of(root) == before


def test_odd_names_and_crlf_survive_both_ways(root, repository, cache):
    git(root, "config", "core.autocrlf", "true")
    commit(root, dict.fromkeys(ODD_NAMES, b"a\r\nb\r\n"))
    before = files_in(root)
    fix = run(root, cache, dict.fromkeys(ODD_NAMES, b"a\r\nc\r\n")).commit
    applied = apply_commit(repository, fix)
    assert {(root / name).read_bytes() for name in ODD_NAMES} == {b"a\r\nc\r\n"}
    undo_commit(repository, fix, applied)
    assert files_in(root) == before


def test_a_file_may_become_a_folder_and_back(root, repository, cache):
    before = files_in(root)
    fix = run(root, cache, {"a.py": None, "a.py/inner.py": "x"}).commit
    apply_commit(repository, fix)
    assert (root / "a.py/inner.py").read_text() == "x"
    undo_commit(repository, fix)
    assert files_in(root) == before


def test_an_empty_folder_gives_way_to_a_new_file(root, repository, fix):
    (root / "new/c.py/empty").mkdir(parents=True)
    apply_commit(repository, fix)
    assert (root / "new/c.py").read_text() == "c\n"


def test_before_the_first_commit_only_files_change(root, repository, cache):
    git(root, "checkout", "-q", "--orphan", "fresh")
    assert apply_commit(repository, run(root, cache, {"a.py": "x"}).commit).mode == "files"
    assert (root / "a.py").read_text() == "x"


@pytest.mark.parametrize("obstacle", ["index.lock", "refs/heads/main.lock", "MERGE_HEAD"])
def test_a_busy_repository_is_left_as_it_was(root, repository, fix, obstacle):
    write(root, {f".git/{obstacle}": fix})
    before = files_in(root), git(root, "ls-files", "--stage"), git(root, "rev-parse", "HEAD")
    with pytest.raises(UsageError, match=r"\.lock|merge is in progress"):
        apply_commit(repository, fix)
    assert (files_in(root), git(root, "ls-files", "--stage"), git(root, "rev-parse", "HEAD")) == before


def test_ctrl_c_waits_until_the_change_is_whole(root, repository, fix, monkeypatch):
    copy = landing._copy
    monkeypatch.setattr(landing, "_copy", lambda *paths: (signal.raise_signal(signal.SIGINT), copy(*paths)))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        apply_commit(repository, fix)
    signal.signal(signal.SIGINT, previous)
    assert git(root, "rev-parse", "HEAD") == fix
    assert git(root, "status", "--short") == ""


def test_a_commit_that_is_gone_is_explained(repository):
    with pytest.raises(UsageError, match="does not hold"):
        apply_commit(repository, "1" * 40)


def test_a_file_outside_a_sparse_checkout_is_named_and_nothing_changes(root, repository, fix):
    git(root, "sparse-checkout", "set", "new")
    before = state_of(root)
    with pytest.raises(RuchatError, match=r"src/b\.py is outside your sparse checkout"):
        apply_commit(repository, fix)
    assert state_of(root) == before
