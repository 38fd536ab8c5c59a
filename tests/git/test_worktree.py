import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruchat.core.errors import ForbiddenPathError, UsageError
from ruchat.git.view import MAX_FILE_BYTES
from ruchat.git.worktree import Worktree, collect_worktrees
from tests.support.checkouts import ODD_NAMES, commit, files_in, lines, state_of
from tests.support.repos import git, make_repo, write


def test_it_holds_the_users_work_and_git_works_inside(root, open_worktree):
    write(root, {"new.py": "n\n"})
    before = state_of(root)
    worktree = open_worktree()
    assert files_in(worktree.path) == files_in(root)
    assert git(worktree.path, "log", "--format=%s") == "Start"
    assert git(worktree.path, "status", "--short") == "A  new.py"
    assert len(git(root, "worktree", "list").splitlines()) == 1
    assert state_of(root) == before


def test_busy_worktrees_are_neither_shared_nor_collected(repository, cache):
    with Worktree.acquire(repository, cache) as first:
        with Worktree.acquire(repository, cache) as second:
            assert first.path != second.path
        assert collect_worktrees(repository, cache) == [second.path]
        assert first.read("src/b.py") == b"b\n"
        assert not second.scratch.exists()
    assert collect_worktrees(repository, cache) == [first.path]
    assert collect_worktrees(repository, cache) == []
    assert not list(repository.state_dir.iterdir())


def test_a_reused_worktree_is_warm(repository, cache):
    tree = repository.snapshot().tree
    with Worktree.acquire(repository, cache) as first:
        first.write({"src/b.py": b"changed\n"})
        write(first.path, {"build/out": "product"})
        written = (first.path / "a.py").stat().st_mtime_ns
    with Worktree.acquire(repository, cache) as second:
        second.restore(tree)
        assert (second.path / "build/out").exists()
        assert (second.path / "a.py").stat().st_mtime_ns == written
        assert (second.path / "src/b.py").read_text() == "b\n"


def test_a_killed_run_frees_its_worktree(root, repository, cache):
    script = (
        "import os, sys; from pathlib import Path\n"
        "from ruchat.git.worktree import Repository, Worktree\n"
        "with Worktree.acquire(Repository.discover(Path(sys.argv[1])), Path(sys.argv[2])) as worktree:\n"
        "    worktree.write({'half.py': b'x'})\n"
        "    (worktree.checkout.git_dir / 'index.lock').touch()\n"
        "    print(worktree.path, flush=True); os.kill(os.getpid(), 9)"
    )
    killed = subprocess.run([sys.executable, "-c", script, root, cache], capture_output=True, text=True)
    with Worktree.acquire(repository, cache) as worktree:
        worktree.restore(repository.snapshot().tree)
        assert str(worktree.path) == killed.stdout.strip()
        assert files_in(worktree.path) == files_in(root)


@pytest.mark.parametrize(
    "damage",
    [
        lambda w: shutil.rmtree(w.path.parent),
        lambda w: shutil.rmtree(w.repository.state_dir),
        lambda w: (w.checkout.git_dir / "index").write_text("garbage"),
        lambda w: ((w.path / ".git").unlink(), git(w.path, "init", "-q")),
        lambda w: write(w.path, {"junk/.gitignore": "x\n", "junk/x": "x"}),
        lambda w: make_repo(w.path / "nested", {"x": "x"}),
        lambda w: (w.path / "src").chmod(0o500) or write(w.path, {"a.py": ""}),
    ],
)
def test_restore_mends_any_damage(root, open_worktree, damage):
    worktree = open_worktree()
    damage(worktree)
    worktree.restore(worktree.tree)
    assert files_in(worktree.path) == files_in(root)
    assert git(worktree.path, "log", "--format=%s") == "Start"


def test_a_lost_tree_or_an_unusable_cache_is_explained(repository, root, open_worktree):
    with pytest.raises(UsageError, match="no longer holds"):
        open_worktree().restore("1" * 40)
    with pytest.raises(UsageError, match="No worktree can be"), Worktree.acquire(repository, root / "a.py"):
        pass


def test_rollback_restores_the_tree_exactly(root, open_worktree):
    worktree = open_worktree()
    base, expected = worktree.tree, files_in(root)
    edits = st.dictionaries(
        st.sampled_from(["a.py", "src/b.py", "src/c/d.py", *ODD_NAMES]), st.none() | st.binary(max_size=3)
    )
    harm = st.tuples(
        st.sampled_from(["a.py", "src", "src/b.py", "litter", ".gitignore"]),
        st.sampled_from(["rm -rf {}", "chmod +x {}", "echo x >{}", "rm -rf {0}; ln -s ../scratch {0}"])
        | st.just("rm -rf {0}; mkdir {0}; touch {0}/inner"),
    )

    @settings(max_examples=25)
    @given(edits, st.lists(harm, max_size=3))
    def check(changes, harms):
        worktree.write(changes)
        assert {path: worktree.read(path) for path in changes} == changes
        for path, script in harms:
            subprocess.run(["sh", "-c", script.format(path)], cwd=worktree.path, capture_output=True)
        worktree.restore(base)
        assert files_in(worktree.path) == expected
        assert set(worktree.blobs()) == set(expected)
        assert worktree.write({}) == base

    check()


def test_make_rebuilds_after_every_write_and_rollback(root, open_worktree):
    commit(root, {"Makefile": "build/out: src/b.py\n\tmkdir -p build; cp src/b.py build/out\n"})
    worktree = open_worktree()
    base = worktree.tree

    def built():
        subprocess.run(["make", "-s"], cwd=worktree.path, check=True)
        return (worktree.path / "build/out").read_text()

    for _ in range(3):
        assert built() == "b\n"
        worktree.write({"src/b.py": b"c\n"})
        assert built() == "c\n"
        worktree.restore(base)


def test_what_tests_did_reaches_neither_reads_nor_the_next_tree(repository, open_worktree):
    worktree = open_worktree()
    base = worktree.tree
    write(worktree.path, {"litter.txt": "x", "a.py": "reformatted\n"})
    (worktree.path / "src/b.py").chmod(0o755)
    git(worktree.path, "add", "-A")
    assert worktree.read("a.py") == lines().encode()
    assert worktree.read("litter.txt") is None
    tree = worktree.write({"src/b.py": b"c\n"})
    assert repository.changed_files(base, tree) == ("src/b.py",)
    assert "mode" not in repository.diff(base, tree)


def test_an_executable_stays_executable(root, open_worktree):
    (root / "a.py").chmod(0o755)
    worktree = open_worktree()
    assert git(root, "ls-tree", worktree.write({"a.py": b"x"}), "a.py").startswith("100755")
    moved = worktree.write({"a.py": None, "run": b"#!/bin/sh\n", "notes": b"x"})
    assert [git(root, "ls-tree", moved, name)[:6] for name in ("run", "notes")] == ["100755", "100644"]


def test_a_write_is_all_or_nothing(root, open_worktree):
    worktree = open_worktree()
    base = worktree.tree
    for bad in ("src", "a.py/inner.py", "x" * 300, ".", ".ruchatignore"):
        with pytest.raises(ForbiddenPathError):
            worktree.write({"a.py": b"changed", bad: b"x"})
        assert (worktree.tree, files_in(worktree.path)) == (base, files_in(root))


def test_line_endings_and_filters_are_the_users(root, open_worktree):
    commit(root, {"crlf.txt": b"a\r\nb\r\n"})
    git(root, "config", "core.autocrlf", "true")
    git(root, "config", "filter.case.clean", "tr a-z A-Z")
    git(root, "config", "filter.case.smudge", "tr A-Z a-z")
    commit(root, {".gitattributes": "*.dat filter=case -text\n", "x.dat": "one"})
    worktree = open_worktree()
    assert (worktree.read("src/b.py"), worktree.read("x.dat")) == (b"b\r\n", b"one")
    tree = worktree.write({"src/b.py": b"c\r\n", "x.dat": b"two", "crlf.txt": b"a\r\nc\r\n"})
    stored = [worktree.repository.git.text("show", f"{tree}:{n}") for n in ("src/b.py", "x.dat", "crlf.txt")]
    assert stored == ["c\n", "TWO", "a\r\nc\r\n"]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_content_is_there_and_missing_content_stays_a_pointer(root, open_worktree):
    git(root, "lfs", "install", "--local")
    git(root, "lfs", "track", "*.bin")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 5\n"
    commit(root, {"here.bin": "content", "absent.bin": pointer})
    before = state_of(root)
    worktree = open_worktree()
    assert (worktree.read("here.bin"), worktree.read("absent.bin")) == (b"content", pointer.encode())
    assert "oid sha256:" in git(root, "show", worktree.write({"here.bin": b"new"}) + ":here.bin")
    assert files_in(worktree.path).keys() == files_in(root).keys()
    assert state_of(root) == before


def test_a_sparse_checkout_is_whole_in_the_worktree(root, open_worktree):
    git(root, "sparse-checkout", "set", "--sparse-index", "other")
    write(root, {"a.py": "mine\n"})
    worktree = open_worktree()
    assert (worktree.path / "src/b.py").exists()
    assert worktree.read("a.py") == b"mine\n"


def test_submodules_are_present_but_off_limits(root, repository, tmp_path, open_worktree):
    library = make_repo(tmp_path / "library", {"lib.py": "lib\n"})
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "vendor/lib")
    commit(root, {})
    write(root, {"vendor/lib/lib.py": "uncommitted\n"})
    assert "vendor/lib" in repository.snapshot().warnings[0]
    worktree = open_worktree()
    write(worktree.path, {"vendor/lib/lib.py": "harmed", "vendor/lib/litter": ""})
    worktree.write({"a.py": b"x"})
    assert files_in(worktree.path / "vendor/lib") == files_in(library)
    assert git(worktree.path, "status", "--short") == "M  a.py"
    assert not any(path.startswith("vendor") for path in worktree.blobs())
    with pytest.raises(ForbiddenPathError, match="submodule"):
        worktree.read("vendor/lib/lib.py")


def test_paths_that_are_off_limits_can_be_neither_read_nor_written(root, tmp_path, open_worktree):
    write(tmp_path, {"outside/x": "private"})
    links = {"out": tmp_path / "outside", "up": "../outside/x", "env": ".env", "g": ".git", "loop": "loop"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    write(root, {".env": "S=1", "build/tracked": "x", "src/private.py": "x", "src/.ruchatignore": "priv*\n"})
    write(root, {"src/.gitignore": "!private.py\n"})
    git(root, "add", "-f", ".")
    commit(root, {})
    worktree = open_worktree()
    for path in [
        *("../x", "src/../../x", str(root / "a.py"), ".git/config", "src/.GIT/x", "a\0b", "a/" * 600),
        *("out/x", "out/new", "up", "env", "g/config", "loop"),
        *(".env", "new.pem", "build/tracked", "build/new/x", "src/private.py", "src/private_new/x.py"),
    ]:
        with pytest.raises(ForbiddenPathError):
            worktree.read(path)
        with pytest.raises(ForbiddenPathError):
            worktree.write({path: b"x"})
    assert set(worktree.blobs()) == {"a.py", "src/b.py", ".gitignore", "src/.gitignore", "src/.ruchatignore"}
    worktree.write({".gitignore": b""})
    assert "build/tracked" not in worktree.blobs()


def test_a_symlink_within_the_tree_is_followed(root, repository, open_worktree):
    (root / "src/link.py").symlink_to("../a.py")
    (root / "lib").symlink_to("src")
    worktree = open_worktree()
    assert worktree.read("./lib/link.py") == lines().encode()
    assert worktree.read("src") is None
    assert repository.changed_files(worktree.tree, worktree.write({"src/link.py": b"x"})) == ("a.py",)
    assert repository.changed_files(worktree.tree, worktree.write({"src/link.py": None})) == ("src/link.py",)


def test_blobs_follow_the_tree_and_leave_out_what_is_too_large(root, open_worktree):
    commit(root, {"big.txt": bytes(MAX_FILE_BYTES + 1)})
    worktree = open_worktree()
    first = worktree.blobs()
    tree = worktree.write({"a.py": None, "src/b.py": b"c\n"})
    assert worktree.blobs() == {n: git(root, "rev-parse", f"{tree}:{n}") for n in (".gitignore", "src/b.py")}
    assert "a.py" in first
    with pytest.raises(ForbiddenPathError, match="5 MB"):
        worktree.read("big.txt")


@pytest.mark.parametrize(
    "meddling",
    [
        "printf b > deep/er/a.py && touch -r kept.py deep/er/a.py",
        "touch deep/er/new.py",
        "rm deep/er/a.py",
        "chmod +x kept.py",
        "touch out/new.py",
        "git rm -q --cached kept.py",
    ],
)
def test_a_restore_to_the_same_tree_undoes_any_meddling(root, open_worktree, meddling):
    commit(root, {"deep/er/a.py": "a", "kept.py": "k", ".gitignore": "*.o\n"})
    worktree = open_worktree()
    write(worktree.path, {"out/a.o": "built"})
    worktree.restore(worktree.tree)
    before = files_in(worktree.path)

    subprocess.run(meddling, shell=True, cwd=worktree.path, check=True)
    worktree.restore(worktree.tree)

    assert files_in(worktree.path) == before
    assert git(worktree.path, "status", "--short") == ""


def test_an_untouched_worktree_is_restored_without_git(open_worktree, monkeypatch):
    worktree = open_worktree()
    tree = worktree.write({"new.py": b"n\n"})
    monkeypatch.setenv("PATH", "")
    worktree.restore(tree)
    assert (worktree.path / "new.py").read_text() == "n\n"
