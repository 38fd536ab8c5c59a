import pytest

from ruchat.core.errors import ForbiddenPathError
from ruchat.git.history import blame, grep, log, search_history, show_diff
from tests.support.checkouts import ODD_NAMES, commit, lines
from tests.support.repos import git, write


def test_grep_searches_the_current_tree(open_worktree):
    worktree = open_worktree()
    worktree.write({"src/new.py": b"x\r\n--needle(12)\r\n", **dict.fromkeys(ODD_NAMES, b"odd\n")})
    assert grep(worktree, "--needle(") == "src/new.py:2: --needle(12)"
    assert grep(worktree, r"needle\(\d+", "src/", regex=True) == "src/new.py:2: --needle(12)"
    assert grep(worktree, "needle", "a.py") == "No matches."
    assert all(grep(worktree, "odd", name) == f"{name}:1: odd" for name in ODD_NAMES)
    assert "parenthesis" in grep(worktree, "(", regex=True)


def test_grep_says_what_it_left_out(root, open_worktree):
    write(root, {"0.txt": f"hit{'x' * 9000}\n" + "hit\n" * 30, **{f"f{n}": "hit\n" for n in range(44)}})
    found = grep(open_worktree(), "hit")
    assert "[more matches in 0.txt]" in found and "[5 more files" in found
    assert len(found) < 2000


def test_log_and_search_name_the_commits(root, open_worktree):
    commit(root, {"a.py": lines(l3="--three"), "src/c.py": "--three"}, "Say three")
    commit(root, {"src/b.py": "c\n"}, "Change b")
    worktree = open_worktree()
    assert [line.split(": ")[1] for line in log(worktree, "a.py").splitlines()] == ["Say three", "Start"]
    assert log(worktree, count=-1).endswith("Test: Change b")
    found = [line.split(": ")[1] for line in search_history(worktree, "line 3").splitlines()]
    assert found == ["Say three (a.py)", "Start (a.py)"]
    assert search_history(worktree, "--three").endswith("Say three (a.py, src/c.py)")


def test_blame_counts_lines_as_they_are_now(open_worktree):
    worktree = open_worktree()
    worktree.write({"a.py": f"new\n{lines()}".encode(), "new.py": b"n\n"})
    first, second = blame(worktree, "a.py", 0, 2).splitlines()
    assert first == "1 (uncommitted) new"
    assert second.endswith("Test: Start) line 1")
    assert blame(worktree, "new.py", 1, 99) == "1 (uncommitted) n"
    assert "has 21 lines" in blame(worktree, "a.py", 50, 60)
    assert "no text file" in blame(worktree, "none.py", 1, 2)


def test_a_diff_is_of_a_commit_a_range_or_the_uncommitted_work(root, open_worktree):
    commit(root, {"a.py": lines(l3="three"), "src/b.py": "c\n"}, "Say three")
    write(root, {"src/b.py": "d\n"})
    worktree = open_worktree()
    assert "Say three" in show_diff(worktree, "HEAD") and "+line 1" in show_diff(worktree, "HEAD~1")
    for revision in ("HEAD", "HEAD~1..", "HEAD~1...main"):
        shown = show_diff(worktree, revision, "src")
        assert shown.endswith("-b\n+c") and "three\n line" not in shown
    assert show_diff(worktree, "").endswith("-c\n+d")


def test_a_revision_is_never_an_option(tmp_path, open_worktree):
    assert "no commit" in show_diff(open_worktree(), f"--output={tmp_path / 'made'}")
    assert not (tmp_path / "made").exists()


def test_hidden_content_is_never_shown(root, open_worktree):
    commit(
        root, {".env": "hunter2\n", "old.pem": "hunter2 pem\n", "cfg/id_rsa": "hunter2", "n.txt": "hunter2 n"}
    )
    git(root, "rm", "-qr", "old.pem", "cfg")
    git(root, "mv", "n.txt", "private.txt")
    commit(root, {".ruchatignore": "private.txt\n", "cfg": "now a file", ".env": "hunter2 token\n"})
    worktree = open_worktree()
    answers = [grep(worktree, "hunter"), *(show_diff(worktree, r) for r in ("HEAD", "HEAD:.env"))]
    assert "hunter2" not in "".join(answers)
    assert "+private.txt" in answers[1]
    assert search_history(worktree, "hunter2 token") == "No commit added or removed that text."
    for ask in (lambda: blame(worktree, ".env", 1, 1), lambda: grep(worktree, "h", "private.txt")):
        with pytest.raises(ForbiddenPathError):
            ask()


def test_a_repository_without_commits_has_no_history(root, open_worktree):
    git(root, "checkout", "-q", "--orphan", "fresh")
    worktree = open_worktree()
    assert log(worktree) == search_history(worktree, "b") == "No commits."
    assert blame(worktree, "src/b.py", 1, 1) == "1 (uncommitted) b"
