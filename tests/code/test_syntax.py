import pytest
from hypothesis import given
from hypothesis import strategies as st

from ruchat.code.languages import LANGUAGES
from ruchat.code.syntax import TreeSitterSyntax

syntax = TreeSitterSyntax()

SOURCES = {
    "a.py": (
        "import os\nLIMIT = 3\n\x0c\nclass Cart:\n    size = 1\n    @property\n    def total(\n"
        "        self,\n"
        '    ):\n        """Sum\u2028up."""\n        def local(): pass\n        return 1\n'
        "def one(): return 1\n",
        "LIMIT variable 2 2 2|Cart class 4 5 12|Cart.total method 6 11 12|one function 13 13 13",
    ),
    "a.js": (
        "const fs = require('fs');\nconst MAX = 3;\n/** Adds. */\nexport const add = (a) => {\n"
        "  const local = () => 1;\n};\nexports.sub = function (a) {\n};\n"
        "Cart.prototype.size = function () {\n};\n"
        "class Box {\n  open = () => 1;\n  shut() {\n  }\n}\nmodule.exports = { mul(a) { return a; } };\n",
        "MAX variable 2 2 2|add function 3 5 6|sub function 7 8 8|Cart.size method 9 10 10|Box class 11 12 15"
        "|Box.open method 12 12 12|Box.shut method 13 14 14|mul function 16 16 16",
    ),
    "a.tsx": (
        "import x from 'y';\nexport interface Props {\n  a: number;\n}\ntype Id = string;\n"
        "export default function View(p: Props) {\n  return <b>hi</b>;\n}\n",
        "Props class 2 3 4|Id class 5 5 5|View function 6 7 8",
    ),
    "a.ts": (
        "import x from 'y';\nexport abstract class A {\n  @log\n  run(): void {\n  }\n}\n",
        "A class 2 3 6|A.run method 3 5 5",
    ),
    "a.rs": (
        "use std::fmt;\nconst MAX: u8 = 1; // most\n/// A stack.\n#[derive(Debug)]\npub struct Stack<T> {\n"
        "    items: Vec<T>,\n}\nimpl<T> fmt::Display for Stack<T> {\n    fn fmt(&self) {\n    }\n}\n",
        "MAX variable 2 2 2|Stack class 3 6 7|Stack.fmt method 9 10 10",
    ),
    "a.go": (
        'package a\nimport "fmt"\nconst (\n\tA = 1\n)\n// Stack stacks.\ntype Stack[T any] struct {\n}\n'
        "func (s *Stack[T]) Push(v T) {\n\tvar x = 1\n}\n",
        "A variable 4 4 4|Stack class 6 7 8|Stack.Push method 9 10 11",
    ),
    "A.java": (
        "import java.util.List;\nclass A {\n  static final int MAX = 1;\n  A() {\n  }\n  /** Runs. */\n"
        "  @Override\n  public void run() {\n  }\n}\n",
        "A class 2 3 10|A.MAX variable 3 3 3|A.A method 4 5 5|A.run method 6 9 9",
    ),
    "a.c": (
        "#include <stdio.h>\n#define MAX 3\ntypedef struct node {\n  int v;\n} node;\n"
        "static char **name(void)\n{\n  int local = 1;\n}\n",
        "MAX variable 2 2 2|node class 3 3 5|name function 6 8 9",
    ),
    "a.cpp": (
        "#include <map>\nnamespace n {\nclass A {\n  int &get() { return v; }\n};\ntemplate <class T>\n"
        "T B<T>::top() const {\n}\n}\n",
        "A class 3 4 5|A.get method 4 4 4|B.top method 6 8 8",
    ),
}


@pytest.mark.parametrize("path", SOURCES)
def test_definitions_have_qualified_names_and_exact_lines(path):
    text, expected = SOURCES[path]
    found = [f"{s.name} {s.kind} {s.start} {s.body} {s.end}" for s in syntax.definitions(path, text)]
    assert found == expected.split("|")
    assert not syntax.problems(path, text)
    assert [statement.start == statement.end for statement in syntax.imports(path, text)] == [True]


@pytest.mark.parametrize("path", SOURCES)
def test_a_broken_file_has_problems_and_keeps_its_definitions(path):
    text, expected = SOURCES[path]
    broken = text + "\n((( oops {\n"
    assert syntax.problems(path, broken)
    assert syntax.definitions(path, broken)[0].name == expected.split()[0]


@pytest.mark.parametrize(
    ("path", "text", "tests"),
    [
        ("tests/test_a.py", "def helper(): pass\ndef test_a(): pass\n", ["test_a"]),
        ("a.py", "def test_connection(): pass\n", []),
        ("a.test.js", "describe('x', () => {\n it('it\\'s 1.5', async () => {});\n});\n", ["it's 1.5"]),
        ("lib.rs", "fn a() {}\n#[cfg(test)]\nmod tests {\n#[test]\nfn adds() {}\n}\n", ["tests.adds"]),
        ("a_test.go", "package a\nfunc TestA(t *testing.T) {}\nfunc helper() {}\n", ["TestA"]),
        ("A.java", "class A {\n@Test\nvoid adds() {}\nvoid other() {}\n}\n", ["A.adds"]),
        ("a.cc", "TEST(Suite, Adds) {\n}\n", ["Adds"]),
    ],
)
def test_tests_are_recognised(path, text, tests):
    assert [symbol.name for symbol in syntax.definitions(path, text) if symbol.is_test] == tests


NEWER = (
    "type Pair[T] = tuple[T, T]\ndef first[T](pair):\n    try:\n        return f'{pair['a']}' + t'{pair}'\n"
    "    except KeyError, TypeError:\n        pass\nclass Box[T = int]: pass\n"
)


def test_newer_python_is_accepted_and_still_checked():
    assert not syntax.problems("a.py", NEWER)
    assert [problem.line for problem in syntax.problems("a.py", NEWER + "x = 1\n  y = 2\n")] == [9]


@pytest.mark.parametrize(
    "text", ["def f():\nreturn 1\n", "if a:\n    b\n  c\n", "return 1\n", "print 'a'\n", "f'{a'\n", "a\0"]
)
def test_python_that_would_not_compile_has_a_problem(text):
    assert syntax.problems("a.py", text)


@pytest.mark.parametrize(
    ("path", "one", "other", "same"),
    [
        ("a.py", "def f():\n  return 1+2", 'def f():\n    "Doc."\n    # why\n    return 1 + 2\n', True),
        ("a.py", "if a:\n    b\n    c\n", "if a:\n    b\nc\n", False),
        ("a.py", "x = 'a\\n b'\n", "x = 'a\\n  b'\n", False),
        ("a.rs", "/// Doc\nfn f() { 1 }", "fn f() {\n    1 /* one */\n}\n", True),
        ("a.js", "function f() { return 1 }", "function f() { return\n1 }", False),
    ],
)
def test_tokens_ignore_only_comments_and_layout(path, one, other, same):
    assert (syntax.tokens(path, one) == syntax.tokens(path, other)) is same


def test_a_file_without_a_grammar_has_nothing():
    assert syntax.language("a.md") is None
    assert syntax.tokens("a.md", "a") is None
    assert not syntax.definitions("a.md", "def f(): pass")


@given(st.sampled_from(sorted(SOURCES)), st.integers(0, 300), st.integers(0, 30), st.text(max_size=5))
def test_mangled_source_gives_symbols_inside_the_file(path, at, cut, junk):
    text = SOURCES[path][0][:at] + junk + SOURCES[path][0][at + cut :]
    syntax.problems(path, text)
    for symbol in syntax.definitions(path, text):
        assert 1 <= symbol.start <= symbol.body <= symbol.end + 1 <= text.count("\n") + 2


def test_every_language_has_an_example():
    assert {syntax.language(path) for path in SOURCES} == {language.name for language in LANGUAGES}


def test_a_file_that_is_too_slow_to_parse_falls_back_to_windows_of_lines(index_of):
    text = "def add(a, b):\n    return a - b\n" + "# a remark\n" * 30_000
    index = index_of({"slow.py": text, "long.py": "def add(a, b):\n    return a - b\n\n\n" * 3000})
    assert {symbol.kind for symbol in index.symbols("slow.py")} == {"lines"}
    assert index.syntax.tokens("slow.py", text) is None and len(index.symbols("long.py")) == 3000
