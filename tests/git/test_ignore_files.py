import pytest

from ruchat.core.errors import ForbiddenPathError, UsageError
from tests.support.checkouts import commit
from tests.support.repos import write


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        (".ruchatignore", "src/b.py\r\n".encode("utf-16")),
        (".ruchatignore", "# caf\u00e9\rsrc/b.py\r".encode("cp1252")),
        (".ruchatignore", "\ufeff  .\\src\\b.py\t# the licence check\n"),
        ("src/.ruchatignore", "b.py".encode("utf-16")),
        (".RuchatIgnore.txt", "src/"),
        (".gitignore", "b.py\r\n".encode("utf-16")),
    ],
)
@pytest.mark.parametrize("save", [write, commit])
def test_rules_hold_however_they_are_saved(root, open_worktree, name, rules, save):
    save(root, {name: rules})
    worktree = open_worktree()
    with pytest.raises(ForbiddenPathError):
        worktree.read("src/b.py")
    assert "src/b.py" not in worktree.blobs() and "a.py" in worktree.blobs()


def test_rules_behind_a_symlink_hold(root, repository, tmp_path):
    write(tmp_path, {"rules": "a.py\n"})
    (root / ".ruchatignore").symlink_to(tmp_path / "rules")
    assert repository.hidden(["a.py", "src/b.py"]) == {"a.py"}
    (tmp_path / "rules").unlink()
    with pytest.raises(UsageError, match="ruchatignore is no readable file"):
        repository.hidden(["a.py"])


def test_rules_that_cannot_be_read_stop_everything(root, repository):
    write(root, {".ruchatignore": "a.py".encode("utf-16-le")})
    with pytest.raises(UsageError, match="ruchatignore is not text"):
        repository.hidden(["a.py"])
