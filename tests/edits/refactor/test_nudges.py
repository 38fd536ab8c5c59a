import pytest

from ruchat.code.syntax import TreeSitterSyntax
from ruchat.edits.refactor.nudges import nudges

AROUND = {
    "a.py": "LIMIT = 1 + 1\ndef f(a=0):\n    {}\n",
    "a.js": "function f(a = 0) {{\n  {}\n}}\n",
    "a.rs": "fn f(a: Vec<u8>) {{\n    {}\n}}\n",
    "a.go": "package a\nfunc f(a int) {{\n\t{}\n}}\n",
}


def variants(path, line):
    text = AROUND[path].format(line)
    return {each.text for each in nudges(TreeSitterSyntax().definitions(path, text)[-1], text)}


@pytest.mark.parametrize(
    ("path", "broken", "mended"),
    [
        ("a.py", "return 'é' > a", "return 'é' >= a"),
        ("a.py", "return a is None", "return a is not None"),
        ("a.py", "return a not in b", "return a in b"),
        ("a.py", "return not a", "return a"),
        ("a.py", "return range(a)", "return range(a + 1)"),
        ("a.py", "return b[a - 1]", "return b[a]"),
        ("a.js", "for (const b of a) total = b;", "for (const b of a) total += b;"),
        ("a.js", "return Math.floor(a);", "return Math.ceil(a);"),
        ("a.js", "return a.padEnd(2);", "return a.padStart(2);"),
        ("a.py", "return a.split('.', 1)", "return a.rsplit('.', 1)"),
        ("a.py", "return a == 3", "return a >= 3"),
        ("a.rs", "for n in 2..a {}", "for n in 2..=a {}"),
        ("a.go", "return a || b", "return a && b"),
    ],
)
def test_a_slip_of_one_token_is_among_the_variants(path, broken, mended):
    assert AROUND[path].format(mended) in variants(path, broken)


@pytest.mark.parametrize(
    ("path", "line"),
    [("a.py", "x = 'min'  # a + 1"), ("a.js", "return '1';"), ("a.rs", "let b: Vec<u8> = a;")],
)
def test_strings_comments_types_and_other_code_are_left_alone(path, line):
    assert variants(path, line) == set()
