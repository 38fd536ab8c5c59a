import pytest

from ruchat.code.index import CodeIndex
from ruchat.code.syntax import TreeSitterSyntax
from ruchat.goal.examples import examples_in
from tests.support.repos import MemoryFiles

FILES = {
    "lib.py": "def f(x): ...\ndef g(x): ...\nclass Box:\n    def size(self): ...\n",
    "web.js": "export function shown(x) {}\nfunction hidden(x) {}\n",
    "main.go": "package main\nfunc Sum(x int) int { return x }\n",
}


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("f(1) should return 2", [("f(1)", "2")]),
        ("`f('a)')` gives `[1]` but it should be `[2, (3,)]`.", [("f('a)')", "[2, (3,)]")]),
        ("f(1) returns 2 instead of 3", [("f(1)", "3")]),
        ("f(1) should return 3 instead of 2", [("f(1)", "3")]),
        ("f(1) == -1.5 and g(x=None) -> 'a'", [("f(1)", "-1.5"), ("g(x=None)", "'a'")]),
        ("lib.f(pkg.g([1, 2])) is True", [("f(g([1, 2]))", "True")]),
        ("Box().size() should be 0", [("Box().size()", "0")]),
        ("shown({a: 1}) => {b: true}", [("shown({a: 1})", "{b: true}")]),
        ("Skip the upload when f(1) returns True.", []),
        ("f(1) returns 30 but should be 5 minutes", []),
        ("f(items) should return 0", []),
        ("f(list) should return 0", []),
        ("f(1) should return 2 rows", []),
        ("f(1) should return 2 when the cache is cold", []),
        ("f(1) should not return 2", []),
        ("f(1) gives [1, 2, ...]", []),
        ("f(1) gives 2 but should be larger", []),
        ("open('x') should give 1", []),
        ("hidden(1) should give 1", []),
        ("Sum(1) should give 2", []),
        ("f(" * 5000, []),
    ],
    ids=lambda value: str(value)[:40],
)
def test_only_a_whole_call_with_a_literal_result_is_an_example(tmp_path, goal, expected):
    index = CodeIndex(MemoryFiles(FILES), TreeSitterSyntax(), tmp_path)

    assert [(each.call, each.expected) for each in examples_in(index, goal)] == expected
