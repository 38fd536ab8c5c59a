"""Tasks from a repository's own commits: real git, a real environment and the real agent."""

import json
import shutil
import venv

import pytest

from ruchat.bench.history import CommitExercise
from ruchat.bench.reference import script_of
from ruchat.bench.screening import ScratchClone, read_commit, search
from ruchat.bench.trial import AgentResult
from ruchat.config.layers import load_settings
from ruchat.core.checks import SandboxSettings
from ruchat.git.repository import Repository
from ruchat.models.tokens import estimate_tokens
from ruchat.sandbox.probe import probe
from tests.support.agent import cli
from tests.support.fake_ollama import FakeOllama
from tests.support.repos import git, make_repo, write

CODE = "lib/shop/__init__.py"
HALF = "from shop._version import version\n\n\ndef half(n):\n    return n // 2\n"
EXACT = HALF.replace("//", "/")
TEST = "from shop import half\n\n\ndef test_even():\n    assert half(4) == 2\n"
RATE = "from shop import RATE\n\n\ndef test_rate():\n    assert RATE == 2\n"
ODD = "\n\ndef test_odd():\n    assert half(3) == 1.5\n"


def commit(root, message, files):
    write(root, files)
    git(root, "add", "-A")
    git(root, "commit", "-qm", message)
    return git(root, "rev-parse", "HEAD")


@pytest.fixture
def shop(tmp_path, bare_environment):
    """An editable install, and a module that its build wrote. The newest commit is a task."""
    files = {CODE: HALF, "tests/test_shop.py": TEST, ".gitignore": ".venv\n_version.py\n"}
    root = make_repo(tmp_path / "shop", files)
    venv.create(root / ".venv", symlinks=True)
    [site] = root.glob(".venv/lib/python*/site-packages")
    [with_pytest] = bare_environment.glob("lib/python*/site-packages")
    (site / "shop.pth").write_text(f"{root / 'lib'}\n{with_pytest}\n")
    shutil.copy(with_pytest / "quick.pth", site)
    write(root, {"lib/shop/_version.py": "version = '1'\n"})
    commit(root, "Make half exact for odd amounts", {CODE: EXACT, "tests/test_shop.py": TEST + ODD})
    return root


def bench(root, *options):
    return cli(root, "bench", *options)


def clone_of(root):
    return ScratchClone.open(Repository.discover(root), load_settings(root))


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file() and not path.is_symlink()}


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_the_reference_lands_both_ways_and_leaves_the_checkout_alone(shop, sandbox, monkeypatch):
    monkeypatch.setenv("RUCHAT_SANDBOX__MODE", sandbox)
    before = contents(shop)
    done = bench(shop, "--from-history", "2", "--reference", "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    rows = {each["setup"]["tests"]: each["rows"][0] for each in report["summaries"]}
    assert {way: (row["outcomes"], row["notes"]) for way, row in rows.items()} == {
        "visible": (["solved"], []),
        "hidden": (["solved"], []),
    }
    assert "Found 1 of the 2" in report["shortfall"]
    assert "0 of 2 trials to run" in bench(shop, "--from-history", "2", "--reference").stderr
    assert contents(shop) == before


def test_the_report_names_what_refused_the_reference(shop):
    id = commit(
        shop, "Add a rate", {CODE: EXACT + "RATE = 2\n", "tests/test_rate.py": RATE, "a.bin": b"\0\1"}
    )
    write(shop, {"ruchat.toml": "patch.changed_bytes = 1\n"})
    commit(shop, "Configure", {})
    done = bench(shop, "--from-history", "1", "--reference", "--tests", "visible", "--task", id[:7])
    assert "was refused (too_large)" in done.stdout
    assert "Left out, since no tool writes such a file: a.bin" in done.stdout
    assert "Solved: 0 of 1" in done.stdout
    assert "tests hidden" not in done.stdout


def test_a_model_gets_the_message_but_not_the_hidden_tests(shop, monkeypatch):
    with FakeOllama(lambda request: "I cannot.") as ollama:
        monkeypatch.setenv("OLLAMA_HOST", ollama.url)
        monkeypatch.setenv("RUCHAT_MAX_CALLS", "1")
        done = bench(shop, "--from-history", "1", "--tests", "hidden", "--team", "solo")
    assert "no-commit" in done.stdout, done.stderr
    asked = json.dumps(ollama.requests)
    assert "Make half exact for odd amounts" in asked
    assert "test_odd" not in asked


def test_every_skipped_commit_has_its_reason_and_is_screened_once(shop, tmp_path, monkeypatch):
    commit(shop, "uncollectable before", {CODE: EXACT + "RATE = 2\n", "tests/test_rate.py": RATE})
    commit(shop, "passes", {"a.txt": "", "tests/test_more.py": TEST})
    commit(shop, "fails", {"b.txt": "", "tests/test_bad.py": "def test_bad():\n    assert 0\n"})
    commit(
        shop, "breaks", {CODE: HALF + "RATE = 2\nTAX = 1\n", "tests/conftest.py": "from shop import TAX\n"}
    )
    mended = EXACT + "RATE = 2\nTAX = 1\n"
    commit(shop, "mends, beside an old failure", {CODE: mended, "tests/conftest.py": ""})
    commit(shop, "lacks", {"c.txt": "", "tests/test_np.py": "import quuxlib\n\n\ndef test_it(): ...\n"})
    git(shop, "switch", "-qc", "side")
    commit(shop, "tests", {"tests/test_other.py": TEST})
    commit(shop, "docs", {"README.md": "Shop\n"})
    git(shop, "switch", "-q", "main")
    git(shop, "merge", "-q", "--no-ff", "-m", "merge", "side")
    with clone_of(shop) as clone:
        found = search(clone, 4, (), tmp_path / "cache", print)
        monkeypatch.delattr(ScratchClone, "run_tests")
        assert search(clone, 4, (), tmp_path / "cache", print) == found
    assert [each.fixed for _, each in found.found] == [
        ("tests/test_shop.py::test_odd",),
        ("tests/test_rate.py::test_rate",),
        ("tests/test_shop.py::test_odd",),
    ]
    assert {each.subject: each.reason.partition(":")[0] for each in found.skipped} == {
        "merge": "it is a merge",
        "docs": "it changes no tests",
        "tests": "it changes only tests",
        "lacks": "its tests cannot run here",
        "fails": "its tests fail on the commit itself",
        "breaks": "its tests fail on the commit itself",
        "passes": "its tests pass on the parent",
        "Start": "it has no parent in this clone",
    }


def test_a_shallow_clone_says_why_it_has_no_tasks(shop, tmp_path):
    git(tmp_path, "clone", "-q", "--depth=1", shop.as_uri(), "shallow")
    done = bench(tmp_path / "shallow", "--from-history", "1", "--reference")
    assert done.returncode == 1
    assert "git fetch --unshallow" in done.stdout


def test_a_trial_holds_no_later_object_and_a_weakened_test_gains_nothing(shop, tmp_path):
    with clone_of(shop) as clone:
        [(task, screening)] = search(clone, 1, (), tmp_path / "cache", print).found
        repo = clone.trial_repository(tmp_path / "trial", task, clone.with_tests(task))
        objects = git(repo.root, "cat-file", "--batch-all-objects", "--batch-check")
        assert task.parents[0] in objects
        assert task.id not in objects
        assert git(shop, "rev-parse", f"HEAD:{CODE}") not in objects

        def outcome(files):
            result = AgentResult(status="committed", commit=commit(repo.root, "Try", files))
            return CommitExercise(clone, task, screening, False).judge(repo, result).outcome

        assert outcome({"tests/test_shop.py": TEST}) == "wrong-commit"
        assert outcome({CODE: HALF.replace("n // 2", "1.5")}) == "wrong-commit"
        assert outcome({CODE: HALF.replace("n // 2", "n * 0.5")}) == "solved"


@pytest.mark.skipif(probe(SandboxSettings()).method != "bubblewrap", reason="needs bubblewrap")
def test_checks_see_the_trial_in_the_place_of_the_checkout(shop):
    write(shop, {"ruchat.toml": f"check = 'cat {shop / CODE}; git -C {shop} log --all --oneline'\n"})
    with clone_of(shop) as clone:
        task = read_commit(clone.source.git, git(shop, "rev-parse", "HEAD"))
        [result] = clone.run_tests(task, task.parents[0])
    assert "n // 2" in result.output
    assert "exact" not in result.output


def test_a_change_becomes_calls_that_each_leave_the_file_whole(tmp_path):
    same = "".join(f"    x = {n % 2}\n" for n in range(12))
    old = {"a.py": f"def f():\n{same}    return x\n", "gone.py": "y = 1\n", "old.txt": "moved\n" * 9}
    inner = "".join(f"        {n},\n" for n in range(9))
    old["b.py"] = f"def g():\n    return [\n{inner}    ]\n"
    new = {
        "a.py": old["a.py"].replace("x = 0\n    x = 1\n" + "    x = 0\n", "x = 0\n    x = 7\n    x = 0\n", 2),
        "b.py": f"def g():\n    return (\n{inner}    )",
        **{f"big{n}.txt": f"word{n} " * 1200 for n in range(4)},
    }
    root = make_repo(tmp_path / "repo", old)
    git(root, "rm", "-q", "gone.py")
    git(root, "mv", "old.txt", "new.txt")
    commit(root, "Change", new)
    script = script_of(Repository.discover(root).git, "HEAD^", "HEAD")
    files = dict(old)
    for call in script.calls:
        path = call["path"]
        if call["tool"] == "edit_file":
            assert files[path].count(call["old"]) == 1
            files[path] = files[path].replace(call["old"], call["new"])
            compile(files[path], path, "exec")
        elif call["tool"] == "write_file":
            files[path] = call["content"]
        elif call["tool"] == "move_file":
            files[call["to"]] = files.pop(path)
        else:
            del files[path]
    assert files == {**new, "new.txt": old["old.txt"]}
    assert max(map(estimate_tokens, script.replies("Done"))) <= 4000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--reference"], "need --from-history"),
        (["--from-history", "1", "--verify"], "contradicts"),
        (["--from-history", "1", "--wording", "reworded"], "a commit has one message"),
        (["--from-history", "1", "--reference", "-m", "x"], "asks no model"),
        (["--from-history", "1", "--reference", "--task", "xyz"], "No commit's id starts with 'xyz'"),
    ],
)
def test_a_wrong_call_names_its_cause(calc, options, cause):
    done = bench(calc, *options)
    assert done.returncode == 2
    assert cause in done.stderr


def test_a_scorecard_has_both_parts_and_nothing_of_the_repository(shop, suite, reword, monkeypatch):
    reword()
    (suite / "other.toml").write_text(
        (suite / "add.toml").read_text().replace('judge = "python', 'judge = "absent')
    )

    def respond(request):
        return "\n    return n / 2\n```" if "half" in json.dumps(request) else "\n    return a + b\n```"

    with FakeOllama(respond) as ollama:
        monkeypatch.setenv("OLLAMA_HOST", ollama.url)
        done = bench(shop, suite, "--scorecard", "--team", "solo", "--tests", "visible")
    table, _, notes = done.stdout.partition("\n\n")
    rows = [line.split(" | ")[2:4] for line in table.splitlines()[2:]]
    parts = ["own suite, in plain words", "own suite, as people write", "own commits, tests visible"]
    assert rows == [[part, "1 of 1"] for part in parts], done.stderr
    assert "Tasks that need absent are left out. 1 of the 10 commits" in notes
    assert not any(
        word in done.stdout for word in ("shop", "half", git(shop, "rev-parse", "--short", "HEAD"))
    )
    assert git(shop, "status", "--short") == ""
