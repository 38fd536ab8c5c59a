"""Single edits to a draft, and replies whose plan is only advice."""

import pytest

from ruchat.core.work import Refusal, Scope
from ruchat.edits.patch import replace_in, write_step
from tests.support.edits import ADD, CALC, FIXED, SYNTAX, block, fence, patched, refused
from tests.support.repos import MemoryFiles

OPEN = Scope(files=(), is_open=True)


def replaced(text, old, new, path="a.py"):
    patch = replace_in(path, old, new, MemoryFiles({path: text} if text else {}), OPEN, SYNTAX)
    return patch if isinstance(patch, Refusal) else patch.changes[path].decode()


def written(texts, files, scope=OPEN):
    patch = write_step(texts, MemoryFiles(files), scope, SYNTAX)
    return patch.kind if isinstance(patch, Refusal) else patch.changes


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("oubl", "upl"),
        ("b):\n    return a -", "b=0):\n    return a +"),
        (" * 2\n", ""),
        ("- b\n\n\ndef", "\ndef"),
    ],
)
def test_an_exact_substring_is_replaced_exactly(old, new):
    assert replaced(CALC, old, new) == CALC.replace(old, new)
    windows = "\ufeff" + CALC.replace("\n", "\r\n")
    assert replaced(windows, old, new) == "\ufeff" + CALC.replace(old, new).replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("def add(a, b):\n\treturn a - b", "def add(a, b):\n\treturn a + b", FIXED),
        ("b):\n  return a -", "b):\n  return a +", FIXED),
        ("return a - b", "c = a\nreturn c", CALC.replace("return a - b", "c = a\n    return c")),
    ],
)
def test_a_quote_with_other_white_space_is_fitted(old, new, result):
    assert replaced(CALC, old, new) == result


def test_a_refused_edit_says_why():
    assert "return a - b" in replaced(CALC, "return a - c", "x").message
    kinds = [
        replaced(CALC, *each).kind
        for each in (("return", "yield"), ("a - b", "("), ("", "x"), ("- b", "- b"))
    ]
    assert kinds == ["ambiguous", "syntax", "no_match", "unchanged"]
    assert replaced(CALC, "return a - b", "...").kind == "elided"
    assert replaced("", "", ADD) == ADD


@pytest.mark.parametrize(
    "new",
    [
        f"@overload\ndef add(a: int, b: int): ...\n@overload\ndef add(a: str, b: str):\n    ...\n{ADD}",
        f"class Adds(Protocol):\n    def __call__(self):\n        ...\n{ADD}",
        'def add(a, b):\n    """\n    >>> if 1:\n    ...     3\n    ...\n    3\n    """\n    return a + b\n',
        "def add(a, b):\n    # Same as before.\n    return a + b\n",
        "def add(a, b):\n    return a + b  # unchanged\n",
    ],
)
def test_dots_and_remarks_that_replace_no_code_pass(new):
    assert new in replaced(CALC, "def add(a, b):\n    return a - b\n", new)


def test_files_are_written_moved_and_deleted():
    files = {"a.py": CALC.replace("\n", "\r\n"), "art/x.png": b"\0\1", "art/y.txt": "y\n"}
    assert written({"a.py": None, "b.py": CALC, "p/__init__.py": "", "art": None}, files) == {
        **dict.fromkeys(files),
        "b.py": files["a.py"].encode(),
        "p/__init__.py": b"",
    }
    assert written({"c.py": None}, files) == "no_match"
    assert written({"../c.py": ""}, files) == "forbidden"
    assert written({"c.py": ""}, files, Scope(files=("a.py",))) == "out_of_scope"


@pytest.mark.parametrize("path", ["lib/b.py", "b.py", "path/to/b.py", "project/lib/b.py"])
@pytest.mark.parametrize(
    "form", [lambda path: block("a - b", "a + b", path), lambda path: fence(ADD, path=path)]
)
def test_an_open_scope_reaches_any_file_and_makes_no_stray_one(form, path):
    files = {"src/a.py": "x = 1\n", "lib/b.py": CALC}
    assert patched(form(path), files, planned=["src/a.py"], is_open=True) == {"lib/b.py": FIXED}


def test_an_open_scope_creates_a_namesake_but_no_copy():
    files, new = {"src/a.py": CALC}, "def other():\n    return 1\n"
    assert patched(fence(new, path="tools/a.py"), files, is_open=True) == {"tools/a.py": new}
    assert refused(fence(ADD, path="solution.py"), files, is_open=True).kind == "ambiguous"
