import pytest

from ruchat.code.dangling import undefined_names


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("def f():\n    return LIMIT + len(g())\ndef g(): ...\n", ["LIMIT"]),
        ("from __future__ import annotations\nimport os.path\nos.sep\n", []),
        ("def f(xs):\n    if any((m := x) for x in xs):\n        return m\n", []),
        ("def f(p):\n    match p:\n        case complex(real=r) as c:\n            return r, c\n", []),
        ("def f():\n    global n\n    n = 1\ndef g():\n    return n, __file__\n", []),
        ("from os import *\nsep\n", []),
        ("injected()\n", []),
        ("def f(:\n", []),
    ],
)
def test_only_names_that_are_surely_undefined_are_reported(source, names):
    assert undefined_names("injected\n", source) == names
