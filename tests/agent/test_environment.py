"""What the sandbox and the worktree lack, and the checkout has."""

import subprocess
import sys
from pathlib import Path

import pytest

from ruchat.core.checks import SandboxSettings
from ruchat.sandbox.probe import probe
from tests.support.agent import FIX, PROJECT, TESTS, as_json, edit, free_port, returning, run_agent
from tests.support.checkouts import commit
from tests.support.repos import make_repo, write
from tests.support.running import resumed

contained = pytest.mark.skipif(probe(SandboxSettings()).method != "bubblewrap", reason="needs bubblewrap")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


def first(statement):
    """The tests, with that at the start of the failing one."""
    return {"test_calc.py": TESTS.replace("    assert add", f"    {statement}\n    assert add")}


@pytest.mark.parametrize("conftest", ["open('.env')", "import os; os.environ['SHOP_KEY']"])
def test_a_suite_that_lacks_a_secret_stops_the_run_until_it_is_allowed(calc, private_user, conftest):
    loads = "import os\nif os.path.exists('.env'): os.environ['SHOP_KEY'] = '1'\n"
    commit(calc, {".gitignore": ".env\n", "conftest.py": loads + conftest})
    write(calc, {".env": "SHOP_KEY=hush"})
    result = run_agent(calc, {"Worker": [FIX]}).result
    assert (result.status, result.usage.calls) == ("error", 0) and "--no-check" in result.reason
    assert 'link = [".env"]' in result.hints[0] and "readable = " in result.hints[0]
    (diagnosis,) = as_json(calc, "runs", "diagnose")["findings"][:1]
    assert "environment" in diagnosis["cause"] and "link" in diagnosis["remedy"]
    doctor = [note for note in as_json(calc, "doctor")["checks"] if note["topic"] == "tests"]
    assert [note["status"] for note in doctor] == ["error"] and "link" in doctor[0]["remedy"]
    assert run_agent(calc, {"Worker": [FIX]}, no_check=True).result.status == "committed"
    write(calc, {"ruchat.toml": 'link = [".env"]'})
    write(private_user, {"config/ruchat/config.toml": f'[sandbox]\nreadable = ["{calc}/.env"]'})
    again = resumed(calc, result.run).result
    assert (again.evidence, again.hints) == ("fixed", ())


def test_an_error_in_tracked_code_may_be_the_bug(calc):
    commit(calc, {"conftest.py": "import calc\nassert calc.add(1, 1) == 2\n"})
    assert run_agent(calc, {"Worker": [FIX]}).result.evidence == "fixed"


@pytest.mark.parametrize(
    ("statement", "ignored"),
    [
        ("[open(f'out/{n}.csv') for n in range(9)]", {f"out/{n}.csv": "1" for n in range(9)}),
        ("open('out/run.log', 'a').write('more')", {"out/run.log": "old"}),
        ("import built", {"built.py": ""}),
    ],
)
def test_a_harmless_ignored_file_is_linked(calc, statement, ignored):
    commit(calc, {".gitignore": "out/\nbuilt.py\n", **first(statement)})
    write(calc, ignored)
    result = run_agent(calc, {"Worker": [FIX]}).result
    assert (result.evidence, result.hints) == ("fixed", ()) and "from your checkout" in result.warnings[-1]
    assert {name: (calc / name).read_text() for name in ignored} == ignored


@contained
@pytest.mark.parametrize(
    ("statement", "setting"),
    [
        ("import socket; socket.create_connection(('127.0.0.1', {port}))", "network = true"),
        ("open('../Documents/rates.csv')", 'readable = ["~/Documents/rates.csv"]'),
        ("import os; os.environ['SHOP_URL']", 'pass_env = ["SHOP_URL"]'),
        ("open('local.ini')", 'link = ["local.ini"]'),
    ],
)
def test_a_test_that_the_sandbox_hinders_gets_the_setting_and_blocks_no_patch(
    calc, home, monkeypatch, statement, setting
):
    statement = statement.format(port=free_port())
    hindered = f"def test_add_live():\n    {statement}\n    assert add(1, 1) == 2\n"
    commit(calc, {".gitignore": "local.ini\n", "test_calc.py": f"{TESTS}\n\n{hindered}"})
    write(home, {"Documents/rates.csv": "", "calc/local.ini": "password = hush"})
    monkeypatch.setenv("SHOP_URL", "here")
    result = run_agent(calc, {"Worker": [FIX]}).result
    assert (result.evidence, result.targets) == ("fixed", ("test_calc.py::test_add",))
    assert [setting in hint for hint in result.hints] == [True]
    required = run_agent(calc, {"Worker": [FIX]}, tests=["test_add_live"]).result
    assert (required.status, required.usage.calls, required.hints) == ("error", 0, result.hints)


def test_a_patch_that_needs_a_package_is_kept_until_that_is_installed(calc, tmp_path, monkeypatch):
    (site := tmp_path / "site").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(site))
    patch = edit(
        "calc.py",
        "def add(a, b):\n    return a - b",
        "import summing\n\n\ndef add(a, b):\n    return summing.of(a, b)",
    )
    result = run_agent(calc, {"Worker": [patch, returning("a * b")]}).result
    assert result.status == "failed" and "summing" in result.reason and "resume" in result.hints[0]
    assert "summing" in as_json(calc, "runs", "diff")["diff"]
    assert resumed(calc).result.hints == result.hints
    write(site, {"summing.py": "def of(a, b):\n    return a + b\n"})
    assert resumed(calc).result.evidence == "fixed"


@contained
def test_a_project_that_is_installed_as_editable_is_seen_without_its_secrets(home):
    reads = "import os, rates; assert not os.path.getsize(os.path.dirname(rates.__file__) + '/.env')"
    calc = make_repo(home / "calc", PROJECT | {".gitignore": ".venv/\n"} | first(reads))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", calc / ".venv"], check=True)
    write(
        next(calc.glob(".venv/lib/*/site-packages")),
        {"a.pth": f"{home}/rates\n{Path(pytest.__file__).parents[1]}\n"},
    )
    write(home, {"rates/rates.py": "", "rates/.env": "hush"})
    assert run_agent(calc, {"Worker": [FIX]}).result.evidence == "fixed"


@contained
def test_only_a_real_project_counts_as_a_path_dependency(home):
    manifest = '{"dependencies": {"a": "file:../lib", "b": "file:../Documents"}}'
    calc = make_repo(home / "calc", PROJECT | {"package.json": manifest})
    write(home, {"lib/package.json": "{}", "Documents/tax.txt": ""})
    check = "test -e ../lib/package.json && test ! -e ../Documents && grep -q 'a + b' calc.py"
    assert run_agent(calc, {"Worker": [FIX]}, check=check).result.evidence == "fixed"
