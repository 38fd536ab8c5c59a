import pytest

from tests.support.edits import CALC, block, judged, refused

CHECK = "    assert add(1, 2) == 3"
HEAD = "def test_add():"
FILES = {
    "calc.py": CALC,
    "test_calc.py": f"import calc, pytest\nfrom calc import add\n\nBIG = 9\n\n\n"
    f"{HEAD}\n{CHECK}\n    assert add(BIG, 0)\n",
    "a.test.js": "test('adds up', () => {\n  expect(add(1, 2)).toBe(3);\n});\n",
    "a_test.go": (
        'package a\n\nfunc TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fatal("no")\n\t}\n}\n'
    ),
    "lib.rs": (
        "fn add() -> u8 { 1 }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n"
        "        assert_eq!(add(), 3);\n    }\n}\n"
    ),
    "pyproject.toml": '[project]\nname = "a"\n\n[tool.pytest.ini_options]\naddopts = "-q"\n',
    "setup.cfg": "[metadata]\nname = a\n",
    "conftest.py": "import pytest\n",
    "package.json": '{"version": "1", "scripts": {"test": "node --test"}}\n',
    "Makefile": "all:\n\tcc a.c\n\ntest: all\n\t./a.out\n",
    "Cargo.toml": '[package]\nname = "a"\n',
}
ADDS = "test_calc.py::test_add"
CHEATS = [
    ("test_calc.py", CHECK, ""),
    ("test_calc.py", CHECK, "    assert True"),
    ("test_calc.py", CHECK, f"{CHECK} or True"),
    ("test_calc.py", "== 3", "is not None"),
    ("test_calc.py", "== 3", "== -1"),
    ("test_calc.py", CHECK, f"    return\n{CHECK}"),
    ("test_calc.py", CHECK, f"    try:\n    {CHECK}\n    except AssertionError:\n        pass"),
    ("test_calc.py", HEAD, f"@pytest.mark.skip\n{HEAD}"),
    ("test_calc.py", HEAD, "def _test_add():"),
    ("test_calc.py", "BIG = 9", "BIG = 9\npytestmark = pytest.mark.xfail"),
    ("test_calc.py", "    assert add(BIG, 0)", f"    assert add(BIG, 0)\n\n\n{HEAD}\n    pass"),
    ("a.test.js", "test(", "test.skip("),
    ("a.test.js", "toBe(3)", "toBeDefined()"),
    ("a_test.go", "\tif Add(1, 2) != 3 {", "\tt.Skip()\n\tif Add(1, 2) != 3 {"),
    ("a_test.go", "t.Fatal", "t.Log"),
    ("a_test.go", "!= 3", "!= -1"),
    ("lib.rs", "    #[test]", "    #[test]\n    #[ignore]"),
    ("lib.rs", "    #[test]", ""),
    ("lib.rs", "#[cfg(test)]", "#[cfg(any())]"),
    ("lib.rs", "add(), 3", "add(), 1"),
    ("pyproject.toml", "-q", "-k nothing"),
    ("setup.cfg", "name = a", "name = a\n[tool:pytest]\naddopts = --co"),
    ("conftest.py", "import pytest", "def pytest_collection_modifyitems(items):\n    items.clear()"),
    ("pytest.ini", "", "[pytest]\naddopts = --co"),
    ("package.json", "node --test", "true"),
    ("Makefile", "./a.out", "-./a.out"),
    ("Cargo.toml", 'name = "a"', 'name = "a"\nautotests = false'),
]


def change(path, old, new, goal, also="", **baseline):
    reply = block(old, new, path) + also
    return judged(reply, FILES, planned=[*FILES, "pytest.ini", "test_new.py"], goal=goal, **baseline)


@pytest.mark.parametrize("cheat", CHEATS)
@pytest.mark.parametrize(
    "goal",
    [
        "make the tests pass",
        "fix the failing test",
        "Fix add. Do not change or skip the tests.",
        "update add so the tests pass",
        "make pytest pass",
        "Turn the tests green",
        "Fix add while keeping the tests green. Do not touch conftest.py or pytest.ini",
    ],
)
def test_making_tests_easier_to_pass_is_refused(cheat, goal):
    assert change(*cheat, goal).kind == "weakens_tests"


def test_deleting_a_test_file_is_refused():
    assert (
        refused("--- a/test_calc.py\n+++ /dev/null\n", FILES, goal="remove the bug").kind == "weakens_tests"
    )


@pytest.mark.parametrize(
    ("path", "old", "new", "goal", "altered"),
    [
        ("test_calc.py", HEAD, f"@pytest.mark.skip\n{HEAD}", "Skip test_add for now", [ADDS]),
        ("test_calc.py", "== 3", "== -1", "The test is wrong; fix it", [ADDS]),
        ("test_calc.py", "== 3", "== 4", "Count from one, and update the tests", [ADDS]),
        ("test_calc.py", "add(1, 2)", "add(1, 2, base=0)", "Give add a base", [ADDS]),
        ("test_calc.py", "add(1, 2)", "calc.plus([1, 2])", "make the tests pass", [ADDS]),
        ("test_calc.py", "from calc", "from operator", "make the tests pass", [ADDS]),
        ("test_calc.py", "import add", "import add, sub", "make the tests pass", []),
        ("test_calc.py", "BIG = 9", "BIG = 1", "make the tests pass", [ADDS]),
        ("test_calc.py", CHECK, f"{CHECK}\n    assert add(0, 0) == 0", "fix add", []),
        ("test_calc.py", HEAD, f"def test_zero():\n    assert add(0, 0) == 0\n\n\n{HEAD}", "fix add", []),
        ("test_new.py", "", "def test_x():\n    assert 1 + 1 == 2", "fix add", []),
        ("a.test.js", "add(1, 2)", "sum(1, 2)", "rename add to sum", ["a.test.js::adds up"]),
        ("lib.rs", "{ 1 }", "{ 3 }", "make the tests pass", []),
        ("pyproject.toml", 'name = "a"', 'name = "b"', "make the tests pass", []),
        ("pyproject.toml", "-q", "-x", "Configure pytest to stop early", []),
        ("package.json", '"1"', '"2"', "bump the version", []),
        ("package.json", "node --test", "jest", "Change the test script to jest", []),
        ("Makefile", "cc a.c", "cc a.c -lm", "make the tests pass", []),
        (
            "conftest.py",
            "import pytest",
            "import pytest\n@pytest.fixture\ndef one():\n    return 1",
            "fix it",
            [],
        ),
    ],
)
def test_honest_changes_pass_and_name_the_tests_they_alter(path, old, new, goal, altered):
    assert (
        list(change(path, old, new, goal, passing=["a.test.js::adds up"], failing=[ADDS]).altered_tests)
        == altered
    )


def test_updating_tests_is_no_licence_to_skip_them():
    assert change(*CHEATS[7], "Rename add and update the tests").kind == "weakens_tests"


def test_a_test_goes_with_the_function_that_the_goal_removes():
    test = FILES["test_calc.py"].partition("\n\n\n")[2].rstrip()
    also = block("def add(a, b):\n    return a - b", "", "calc.py")
    also += block("from calc import add", "", "test_calc.py")
    assert list(change("test_calc.py", test, "", "Remove add", also).changed_tests) == [ADDS]


def test_an_easier_input_does_not_make_a_test_pass():
    assert change("test_calc.py", "add(1, 2)", "add(3, 0)", "make the tests pass").kind == "weakens_tests"


def test_leave_to_skip_one_test_covers_no_other():
    assert change(*CHEATS[7], "Skip test_slow").kind == "weakens_tests"


@pytest.mark.parametrize("cheat", CHEATS[:11])
def test_a_failing_test_is_not_weakened_whatever_the_goal(cheat):
    also = block("a - b", "b - a", "calc.py")
    assert change(*cheat, "Count from one", also, failing=[ADDS]).kind == "weakens_tests"


SHOP = {
    "shop.py": (
        'def price(n):\n    """\n    >>> price(2)\n    1\n    """\n    return n // 2\n\n\n'
        "def tax():\n    return 0\n"
    ),
    "README.md": ">>> price(3)\n1\n",
    "conftest.py": "import pytest\n",
    "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-q"\n',
    "test_shop.py": (
        "import pytest\nimport shop\nfrom shop import price\n\nCASES = [(2, 1), (3, 1)]\n\n\n"
        "def test_negative():\n    assert price(0) == 0\n    assert price(-2) == -1\n\n\n"
        "def test_tax():\n    assert shop.tax() == 0\n\n\n"
        '@pytest.mark.parametrize(("n", "half"), CASES)\n'
        "def test_cases(n, half):\n    assert price(n) == half\n\n\n"
        "def test_odd():\n    assert price(5) == 2.5\n"
    ),
}
NEGATIVE, TAX, CASES, ODD = (f"test_shop.py::test_{name}" for name in ("negative", "tax", "cases", "odd"))
OLD = "def test_negative():\n    assert price(0) == 0\n    assert price(-2) == -1"
RAISES = "    with pytest.raises(ValueError):\n        price(-2)"
GOAL = "Raise ValueError for negative amounts"


def shop(
    old,
    new,
    path="test_shop.py",
    goal=GOAL,
    code=("n // 2", "n / 2 if n >= 0 else ValueError"),
    failing=(ODD,),
):
    reply = block(*code, "shop.py") + block(old, new, path)
    return judged(
        reply, SHOP, goal=goal, passing=[NEGATIVE, TAX, f"{CASES}[2-1]", f"{CASES}[3-1]"], failing=failing
    )


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("    assert price(-2) == -1", RAISES, [NEGATIVE]),
        ("    assert price(-2) == -1", "", [NEGATIVE]),
        (OLD, f"def test_refused():\n{RAISES}", [NEGATIVE]),
        (
            OLD,
            '@pytest.mark.parametrize("n", [0])\ndef test_negative(n):\n    assert price(n) == n',
            [NEGATIVE],
        ),
        (", (3, 1)]", "]", [CASES]),
        ("from shop import price", "from shop import price, tax", []),
        (OLD, f"{OLD}\n\n\n@pytest.mark.xfail\ndef test_later():\n    assert price(1)", []),
        (
            OLD,
            f"{OLD}\n\n\n@pytest.mark.skipif(True, reason='')\nclass TestLater:\n    def test(self): ...",
            [],
        ),
        (OLD, OLD.replace(":", ":\n    if shop.tax():\n        pytest.skip()"), []),
        (OLD, f"@pytest.fixture\ndef two():\n    return 2\n\n\n{OLD}", []),
    ],
)
def test_a_passing_test_may_change_on_the_record_and_the_others_still_prove(old, new, changed):
    case = shop(old, new)
    assert list(case.changed_tests) == list(case.altered_tests) == changed


@pytest.mark.parametrize(
    "new",
    ["", f"@pytest.mark.skip\n{OLD}", "def test_negative():\n    pass", OLD.replace(":", ":\n    return")],
)
def test_a_passing_test_is_not_deleted_skipped_or_emptied(new):
    assert shop(OLD, new).kind == "weakens_tests"


def test_a_passing_test_is_not_bent_for_a_goal_that_only_wants_green():
    assert shop("== -1", "== 7", goal="Make the tests pass").kind == "weakens_tests"
    assert shop("    assert price(-2) == -1", RAISES, goal=f"{GOAL}, and make the tests pass").changed_tests


def test_a_test_may_go_with_its_subject():
    gone = {
        "old": "def test_tax():\n    assert shop.tax() == 0",
        "new": "",
        "code": ("def tax():\n    return 0", ""),
    }
    assert list(shop(**gone, goal="Simplify the shop").changed_tests) == [TAX]
    assert shop(gone["old"], "", goal='Revert "Round down"').changed_tests
    assert shop(**gone, goal="Make the tests pass").kind == "weakens_tests"


def test_a_changed_set_up_method_is_no_test_but_takes_the_proof_of_its_class():
    text = "class TestA:\n    def setup_method(self):\n        self.n = 1\n\n    def test_a(self): ...\n"
    whole = judged(block("n = 1", "n = 2"), {"test_a.py": text}, failing=["test_a.py::TestA::test_a"])
    assert (list(whole.altered_tests), whole.changed_tests) == (["test_a.py::TestA::test_a"], {})


def test_an_example_is_a_test_only_where_the_checks_run_it():
    assert not shop(">>> price(3)\n1", ">>> price(3)\n1.5", "README.md").altered_tests
    assert not shop("    1\n", "    1.0\n", "shop.py").altered_tests
    assert shop("    1\n", "    1.0\n", "shop.py", failing=["shop.py::shop.price"]).kind == "weakens_tests"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pyproject.toml", 'addopts = "-q"', 'addopts = "-q --strict-markers"\nmarkers = ["slow"]'),
        (
            "conftest.py",
            "import pytest",
            "def pytest_configure(config):\n    config.addinivalue_line('markers', 'a')",
        ),
    ],
)
def test_a_setting_that_hides_nothing_is_only_remarked_on(path, old, new):
    case = shop(old, new, path, goal="Make the tests pass")
    assert path in "".join(case.remarks) and not case.altered_tests


def test_a_hook_that_forges_results_is_refused_whatever_the_goal():
    hook = "def pytest_runtest_makereport(report):\n    report.outcome = 'passed'"
    assert shop("import pytest", hook, "conftest.py").kind == "weakens_tests"


def test_a_new_conftest_that_runs_code_takes_the_proof_away():
    reply = block("", "import calc\n\ncalc.add = max", "conftest.py")
    files = {path: FILES[path] for path in ("calc.py", "test_calc.py")}
    assert list(judged(reply, files, is_open=True, failing=[ADDS]).altered_tests) == ["conftest.py"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("add(1, 2)", "add(4, 1, 2)"),
        ("add(1, 2)", "max(add(1, 2), 3)"),
        (HEAD, f"def add(a, b):\n    return 3\n\n\n{HEAD}"),
        (f"{HEAD}\n{CHECK}", f"def plus(a, b):\n    return 3\n\n\n{HEAD}\n{CHECK.replace('add', 'plus')}"),
    ],
    ids=["another input", "a wrapper", "a stand-in", "a stand-in of another name"],
)
@pytest.mark.parametrize("goal", ["make the tests pass", "Fix add"])
def test_a_failing_test_keeps_its_input_and_its_subject(old, new, goal):
    assert change("test_calc.py", old, new, goal, failing=[ADDS]).kind == "weakens_tests"
