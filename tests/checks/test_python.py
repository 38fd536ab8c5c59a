import asyncio
import subprocess
import sys

import pytest

from ruchat.checks import selection, verdict
from ruchat.checks.pythons import find_python
from ruchat.core.checks import SandboxSettings
from ruchat.sandbox.bubblewrap import Place
from ruchat.sandbox.sandbox import Sandbox
from tests.support.repos import make_repo, write

BAD = "def add(a, b):\n    return a - b\n\ndef one():\n    return 1\n"
GOOD = BAD.replace("-", "+")
TESTS = """from calc import add, one

def test_add():
    assert add(1, 2) == 3

def test_one():
    assert one() == 1
"""
CALC = {"calc.py": BAD, "tests/test_calc.py": TESTS}
ADD, ONE = "tests/test_calc.py::test_add", "tests/test_calc.py::test_one"
CASES = """import unittest
from calc import add

class Sums(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(1, 2), 3)

    def test_zero(self):
        self.assertEqual(add(0, 0), 0)
"""


def ids(failures):
    return [failure.id for failure in failures]


def make_venv(root):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    return next((root / ".venv").glob("lib/*/site-packages"))


def test_a_failure_is_condensed_and_a_fix_is_proven(project):
    calc = project(CALC)
    failure = calc.failures[ADD]
    assert (failure.summary, failure.test_path, failure.test_name) == (
        "assert -1 == 3",
        "tests/test_calc.py",
        "test_add",
    )
    assert failure.detail.startswith("tests/test_calc.py:4: assert add(1, 2) == 3\n")
    judgement = calc.judge({"calc.py": GOOD})
    assert (judgement.evidence, judgement.fixed, judgement.passed) == ("fixed", (ADD,), True)


def test_a_bad_patch_is_shown_as_it_fails_now(project):
    judgement = project(CALC).judge({"calc.py": BAD.replace("a - b", "math.fsum(a)").replace("1", "2")})
    (remaining,) = judgement.remaining
    assert remaining.summary.startswith("NameError: name 'math' is not defined")
    assert [(at.path, at.line) for at in remaining.locations] == [("tests/test_calc.py", 4), ("calc.py", 2)]
    assert ids(judgement.regressed) == [ONE]


def test_long_values_reach_the_summary(project):
    test = "def test_it():\n    assert list(range(20)) == [*range(10), 0, *range(11, 20)]\n"
    (failure,) = project({"test_a.py": test}).baseline.failures
    assert "9, 10, 11" in failure.summary
    assert "9, 0, 11" in failure.summary


def test_an_old_failure_blocks_nothing_and_leftovers_are_removed(project):
    litter = "def test_litter():\n    open('litter.txt', 'w').close()\n"
    calc = project({**CALC, "tests/test_litter.py": litter})
    judgement = calc.judge({"calc.py": BAD + "X = 1\n"}, targets=[])
    assert (judgement.evidence, judgement.passed) == ("unbroken", True)
    assert not (calc.worktree.path / "litter.txt").exists()


def test_skipping_from_the_source_fixes_nothing(project):
    judgement = project(CALC).judge({"calc.py": "import pytest\ndef add(*_): pytest.skip()\none = add\n"})
    assert (judgement.fixed, ids(judgement.remaining), ids(judgement.regressed)) == ((), [ADD], [ONE])


def test_tests_that_a_collection_error_hid_must_pass_too(project):
    calc = project({**CALC, "calc.py": "def add(a, b)\n"})
    (error,) = calc.baseline.failures
    assert (error.summary, error.locations[-1].path) == ("SyntaxError: expected ':'", "calc.py")
    halfway = calc.judge({"calc.py": BAD})
    assert (halfway.fixed, ids(halfway.remaining), halfway.regressed) == ((error.id,), [ADD], ())


def test_a_patch_that_breaks_start_up_is_one_regression(project):
    calc = project({**CALC, "calc.py": GOOD, "conftest.py": "import calc\n"})
    (failure,) = calc.judge({"calc.py": "raise ValueError('no')\n"}).regressed
    assert (failure.summary, failure.locations[-1].path) == ("ValueError: no", "calc.py")


def test_a_missing_third_party_module_is_reported_and_proves_nothing(project):
    calc = project({**CALC, "calc.py": "import absent_library\n" + BAD})
    assert (calc.baseline.results[0].status, calc.baseline.failures) == ("broken", ())
    assert any("absent_library" in text and "Install" in text for text in calc.baseline.warnings)
    judgement = calc.judge({"calc.py": "import absent_library\n" + GOOD})
    assert (judgement.evidence, judgement.passed) == ("unchecked", True)


def test_a_module_that_is_still_to_be_written_is_a_failure(project):
    (failure,) = project({"tests/test_calc.py": TESTS}).baseline.failures
    assert failure.summary == "ModuleNotFoundError: No module named 'calc'"


@pytest.mark.parametrize("files", [{"calc.py": BAD}, {"calc.py": BAD, "pytest.ini": "[pytest]\n"}])
def test_no_tests_is_unchecked(project, files):
    calc = project(files)
    assert calc.judge({"calc.py": GOOD}).evidence == "unchecked"
    assert any("--check" in text for text in calc.baseline.warnings)


def test_a_hanging_test_is_named_with_its_stack(project, impatient):
    calc = project({**CALC, "calc.py": BAD.replace("return a - b", "while True: a += 1")})
    failure = calc.failures[ADD]
    assert (failure.kind, failure.locations[-1].path) == ("hang", "calc.py")
    assert failure.summary == "never finishes: an endless loop or wait in add"
    assert calc.baseline.results[0].passed == (ONE,)


def test_a_test_that_kills_the_runner_is_named(project):
    calc = project({**CALC, "calc.py": BAD.replace("return a - b", "import os; os._exit(0)")})
    assert list(calc.failures) == [ADD]


def test_a_required_check_is_read_test_by_test(project):
    calc = project(
        {"lib/calc.py": BAD, "tests/test_calc.py": TESTS}, commands=["PYTHONPATH=lib python -m pytest -q"]
    )
    assert ids(calc.judge({"lib/calc.py": BAD + "X = 1\n"}, targets=[]).remaining) == [ADD]
    assert calc.judge({"lib/calc.py": GOOD}, targets=[]).evidence == "fixed"


def test_pytest_is_read_from_its_output_where_no_probe_gets_in(project):
    calc = project(CALC, commands=["env PYTHONPATH=. python -m pytest -q"])
    assert (calc.failures[ADD].summary, calc.failures[ADD].locations[0].line) == ("assert -1 == 3", 4)


@pytest.mark.parametrize("commands", [[], ["python -m unittest discover -s tests"], ["make test"]])
def test_unittest_needs_no_pytest(project, commands):
    makefile = "test:\n\tpython -m unittest discover -s tests\n"
    files = {"calc.py": BAD, "tests/test_calc.py": CASES, ".gitignore": ".venv\n", "Makefile": makefile}
    calc = project(files, commands=commands)
    make_venv(calc.root)
    failure = calc.failures["test_calc.Sums.test_add"]
    assert (failure.summary, failure.test_path, failure.test_name) == (
        "AssertionError: -1 != 3",
        "tests/test_calc.py",
        "test_add",
    )
    assert calc.judge({"calc.py": GOOD}).evidence == "fixed"


@pytest.mark.parametrize("mode", ["auto", "off"])
def test_the_projects_environment_is_used_and_editable_installs_see_the_patch(project, mode):
    tests = "import dependency, renamed\n" + TESTS + "def test_renamed():\n    assert renamed.OK\n"
    files = {
        "lib/calc.py": BAD,
        "source/__init__.py": "OK = 0\n",
        "tests/test_calc.py": tests,
        ".gitignore": ".venv\n",
    }
    calc = project(files, sandbox={"mode": mode})
    finder = f"MAPPING: dict[str, str] = {{'renamed': {str(calc.root / 'source')!r}}}\n"
    write(
        make_venv(calc.root),
        {"dependency.py": "", "calc.pth": f"{calc.root}/lib\n", "__editable___calc_finder.py": finder},
    )
    judgement = calc.judge({"lib/calc.py": GOOD, "source/__init__.py": "OK = 1\n"})
    assert (judgement.evidence, len(judgement.fixed)) == ("fixed", 2)


def test_tests_that_import_the_checkout_are_not_trusted(project, tmp_path):
    conftest = f"import sys\nsys.path.insert(0, {str(tmp_path / 'my project')!r})\n"
    calc = project({**CALC, "calc.py": GOOD, "conftest.py": conftest}, sandbox={"mode": "off"})
    assert calc.judge({"calc.py": BAD}).evidence == "unchecked"
    assert any("calc.py from the checkout" in text for text in calc.baseline.warnings)


def test_bytecode_does_not_outlive_an_edit(project):
    check = "touch -d 2020-01-01T00:00:00 calc.py; python -E -c 'import calc; assert calc.add(1, 2) == 3'"
    calc = project({"calc.py": BAD, ".gitignore": "__pycache__\n"}, commands=[check])
    assert calc.judge({"calc.py": GOOD}).evidence == "fixed"


def test_a_slow_suite_runs_in_full_only_after_the_targets_pass(project, monkeypatch):
    monkeypatch.setattr(selection, "QUICK_SECONDS", 0)
    monkeypatch.setattr(verdict, "QUICK_SECONDS", 0)
    far = "import calc\ndef test_far():\n    assert calc.X\n"
    calc = project({**CALC, "calc.py": BAD + "X = 1\n", "tests/test_far.py": far})
    assert calc.judge({"calc.py": BAD}).regressed == ()
    assert ids(calc.judge({"calc.py": BAD}, affected=["tests/test_far.py"]).regressed) == [
        "tests/test_far.py::test_far"
    ]
    late = calc.judge({"calc.py": GOOD})
    assert (late.fixed, ids(late.regressed)) == ((ADD,), ["tests/test_far.py::test_far"])


def test_coverage_sets_failing_against_passing_tests(project):
    calc = project(CALC)
    coverage = asyncio.run(calc.checker.coverage(calc.base, [ADD]))
    assert (coverage.failing, coverage.passing, coverage.lines["calc.py"]) == (1, 1, {2: (1, 0), 5: (0, 1)})


def test_parallel_workers_report_too(project):
    calc = project({**CALC, "pytest.ini": "[pytest]\naddopts = -n2 -x\n"}, commands=["pytest --maxfail=0"])
    assert (list(calc.failures), calc.baseline.results[0].passed) == ([ADD], (ONE,))


def test_a_slow_conftest_is_no_failure(project):
    built = project(
        {"conftest.py": "import time\ntime.sleep(1.2)\n", "test_a.py": "def test_a():\n    pass\n"}
    )
    assert built.baseline.results[0].status == "passed"


def test_a_runner_that_was_installed_since_the_last_run_is_found(tmp_path):
    repo = make_repo(tmp_path / "calc", {"test_calc.py": "", ".gitignore": ".venv\n"})
    site, place = make_venv(repo), Place(checkout=repo, worktree=repo, scratch=tmp_path / "scratch")

    def modules():
        sandbox = Sandbox(SandboxSettings(mode="off"), place)
        return asyncio.run(find_python(sandbox, [str(repo / ".venv/bin")], "", ["newrunner"], set())).modules

    assert modules() == modules() == ()
    write(site, {"newrunner.py": ""})
    assert modules() == ("newrunner",)


def test_a_test_whose_fixture_would_come_from_a_plugin_is_set_aside(project):
    tests = "def test_fine(): pass\ndef test_speed(benchmark): pass\ndef test_cart(cart): pass\n"
    elsewhere = "import pytest\n@pytest.fixture\ndef cart(): pass\n"
    shop = project({"test_a.py": tests, "other/conftest.py": elsewhere})

    assert list(shop.failures) == ["test_a.py::test_cart"]
    assert any("test_speed cannot run: fixture 'benchmark'" in each for each in shop.baseline.warnings)
    said = asyncio.run(shop.checker.rehearse(shop.base, shop.baseline, shop.base, (), ()))
    assert said.startswith("pytest: failed, 1 pass, 1 fail") and "test_speed" not in said
