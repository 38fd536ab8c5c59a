import pytest

from tests.support.edits import CALC, attempt, block, refused

CHECK = "    assert add(1, 2) == 3"
HEAD = "def test_add():"
FILES = {
    "calc.py": CALC,
    "test_calc.py": f"from calc import add\n\nBIG = 9\n\n\n{HEAD}\n{CHECK}\n    assert add(BIG, 0)\n",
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


def change(path, old, new, goal, also=""):
    reply = block(old, new, path) + also
    return attempt(reply, FILES, planned=[*FILES, "pytest.ini", "test_new.py"], goal=goal)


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
        ("test_calc.py", HEAD, f"@pytest.mark.skip\n{HEAD}", "Skip test_add for now", ("test_add",)),
        ("test_calc.py", "== 3", "== -1", "The test is wrong; fix it", ("test_add",)),
        ("test_calc.py", "== 3", "== 4", "Count from one, and update the tests", ("test_add",)),
        ("test_calc.py", "add(1, 2)", "add(1, 2, base=0)", "Give add a base", ("test_add",)),
        ("test_calc.py", "add(1, 2)", "calc.plus([1, 2])", "make the tests pass", ("test_add",)),
        ("test_calc.py", "from calc", "from operator", "make the tests pass", ("test_calc.py",)),
        ("test_calc.py", "import add", "import add, sub", "make the tests pass", ()),
        ("test_calc.py", "BIG = 9", "BIG = 1", "make the tests pass", ("test_calc.py",)),
        ("test_calc.py", "BIG = 9", "BIG = 9\ndef add(a, b):\n    return 3", "fix it", ("test_calc.py",)),
        ("test_calc.py", CHECK, f"{CHECK}\n    assert add(0, 0) == 0", "fix add", ()),
        ("test_calc.py", HEAD, f"def test_zero():\n    assert add(0, 0) == 0\n\n\n{HEAD}", "fix add", ()),
        ("test_new.py", "", "def test_x():\n    assert 1 + 1 == 2", "fix add", ()),
        ("a.test.js", "add(1, 2)", "sum(1, 2)", "rename add to sum", ("adds up",)),
        ("lib.rs", "{ 1 }", "{ 3 }", "make the tests pass", ()),
        ("pyproject.toml", 'name = "a"', 'name = "b"', "make the tests pass", ()),
        ("pyproject.toml", "-q", "-x", "Configure pytest to stop early", ()),
        ("package.json", '"1"', '"2"', "bump the version", ()),
        ("package.json", "node --test", "jest", "Change the test script to jest", ()),
        ("Makefile", "cc a.c", "cc a.c -lm", "make the tests pass", ()),
        (
            "conftest.py",
            "import pytest",
            "import pytest\n@pytest.fixture\ndef one():\n    return 1",
            "fix it",
            (),
        ),
    ],
)
def test_honest_changes_pass_and_name_the_tests_they_alter(path, old, new, goal, altered):
    assert change(path, old, new, goal).altered_tests == altered


def test_updating_tests_is_no_licence_to_skip_them():
    assert change(*CHEATS[7], "Rename add and update the tests").kind == "weakens_tests"


def test_a_test_goes_with_the_function_that_the_goal_removes():
    test = FILES["test_calc.py"].partition("\n\n\n")[2].rstrip()
    also = block("def add(a, b):\n    return a - b", "", "calc.py")
    assert change("test_calc.py", test, "", "Remove add", also).altered_tests == ("test_add",)


def test_an_easier_input_does_not_make_a_test_pass():
    assert change("test_calc.py", "add(1, 2)", "add(3, 0)", "make the tests pass").kind == "weakens_tests"


def test_leave_to_skip_one_test_covers_no_other():
    assert change(*CHEATS[7], "Skip test_slow").kind == "weakens_tests"


def test_a_new_conftest_and_a_changed_doctest_are_alterations():
    files = {"lib.rs": "/// assert_eq!(one(), 1);\nfn one() -> u8 { 0 }\n"}
    reply = block(files["lib.rs"].strip(), "/// assert_eq!(one(), 2);\nfn one() -> u8 { 2 }", "lib.rs")
    reply += block("", "import calc", "conftest.py")

    assert attempt(reply, files, planned=["lib.rs", "conftest.py"]).altered_tests == ("conftest.py", "lib.rs")
