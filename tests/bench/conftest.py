import sys

import pytest

from ruchat.bench.trees import python_environment

ADD = """
goal = "make the tests pass"
kind = "failing-tests"
language = "python"
test = "python -m pytest -q"
judge = "python -m pytest -q tests"

[[defects]]
path = "calc.py"
good = "a + b"
bad = "a - b"

[files]
"calc.py" = "def add(a, b):\\n    return a + b\\n"
"tests/test_calc.py" = "from calc import add\\n\\n\\ndef test_add():\\n    assert add(2, 3) == 5\\n"

[hidden]
"tests/test_hidden.py" = "from calc import add\\n\\n\\ndef test_more():\\n    assert add(7, 1) == 8\\n"
"""


@pytest.fixture(autouse=True)
def prefetched_pytest(private_user):
    python_environment().symlink_to(sys.prefix)


@pytest.fixture
def suite(tmp_path):
    """A user's suite, with the one task `add`."""
    folder = tmp_path / "suite"
    folder.mkdir()
    (folder / "add.toml").write_text(ADD)
    return folder


@pytest.fixture
def rewrite(suite):
    def rewrite(old, new):
        assert old in ADD
        (suite / "add.toml").write_text(ADD.replace(old, new))

    return rewrite


@pytest.fixture
def reword(suite):
    """Gives `add` a rewording, and a test that passes in spite of the defect."""

    def reword(goal="add(2, 3) gives -1, should be 5", without="test_add"):
        tests = ADD.replace("== 5\\n", "== 5\\n\\n\\ndef test_zero():\\n    assert add(1, 0) == 1\\n")
        path = suite / "add.toml"
        path.write_text(
            f'{tests}[reworded]\nstyle = "terse"\ngoal = "{goal}"\nwithout_tests = ["{without}"]\n'
        )
        return path

    return reword
