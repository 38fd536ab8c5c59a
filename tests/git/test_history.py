import subprocess
import sys

import pytest

from ruchat.core.errors import ForbiddenPathError
from ruchat.git.commits import read_commits, recent_commits
from ruchat.git.history import blame, grep, log, search_history, show_diff
from ruchat.git.repository import Repository
from ruchat.git.worktree import Worktree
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


@pytest.mark.parametrize("kind", ["sha1", "sha256", "shallow", "linked"])
def test_commits_and_blame_are_read_in_every_kind_of_checkout(tmp_path, cache, monkeypatch, kind):
    root = origin = tmp_path / "$HOME"
    write(root, {"-L.py": "one\n", ".mailmap": "Mapped <old@example.com>\n"})
    git(root, "init", "-q", f"--object-format={'sha256' if kind == 'sha256' else 'sha1'}")
    git(root, "add", ".")
    git(root, "-c", "i18n.commitEncoding=none", "commit", "-qm", "First", "--author=Old <old@example.com>")
    (root / "-L.py").write_bytes(b"one\n\xff\r\n")
    (tmp_path / "message").write_bytes(b"Caf\xe9\n\nWhy\n")
    details = ("--author=Old <old@example.com>", "--date=2020-01-01T23:30:00-0500", "-F", "../message")
    git(root, "-c", "i18n.commitEncoding=latin1", "commit", "-qa", *details)
    if kind == "shallow":
        git(origin, "clone", "-q", "--depth=1", origin.as_uri(), str(root := tmp_path / "other"))
    elif kind == "linked":
        git(origin, "worktree", "add", "-q", str(root := tmp_path / "other"))
    for name in ("GIT_DIR", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"):
        monkeypatch.setenv(name, str(tmp_path / "elsewhere"))

    repository = Repository.discover(root)
    ids = recent_commits(repository, repository.git.resolve("HEAD"), 5)
    last, *earlier = read_commits(repository, ids)
    assert (last.author, last.date, last.message) == ("Old", "2020-01-01", "Café\n\nWhy")
    assert [each.message for each in earlier] == ([] if kind == "shallow" else ["First"])
    with Worktree.acquire(repository, cache) as worktree:
        worktree.write({"-L.py": b"one\n\xff\r\nnew\n"})
        assert blame(worktree, "-L.py", 1, 3).splitlines() == [
            f"1 ({ids[-1][:8]} Mapped: {'Café' if kind == 'shallow' else 'First'}) one",
            f"2 ({ids[0][:8]} Mapped: Café) \ufffd",
            "3 (uncommitted) new",
        ]


def test_gitpython_is_loaded_only_to_read_history():
    modules = "ruchat.agent.stages.registry, ruchat.retrieval.library"
    program = f"import sys, {modules}; sys.exit('git' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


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
