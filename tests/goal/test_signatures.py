import pytest

from ruchat.code.index import CodeIndex
from ruchat.code.syntax import TreeSitterSyntax
from ruchat.core.symbols import Symbol
from ruchat.goal.signatures import declaration_for, keeps_calls_valid, without_clauses_on
from tests.support.repos import MemoryFiles


@pytest.mark.parametrize(
    ("path", "name", "goal", "start"),
    [
        ("a.py", "f", "add f", "def f("),
        ("a.py", "f", "add an `f()` function that trims a string", "def f("),
        ("a.py", "f", "add an async f(url)", ""),
        ("a.py", "f", "add f; f(3) gives 4", "def f("),
        ("a.py", "f", "add f(a, *, b=(1, 2)) -> list[int].", "def f(a, *, b=(1, 2)) -> list[int]:"),
        ("a.py", "Box.f", "add f(n) to Box", "    def f(self, n):"),
        ("a.js", "f", "add f(a, ...rest): it sums", "function f(a, ...rest) {"),
        ("a.ts", "f", "add f(a: number): string", "export function f(a: number): string {"),
        ("a.rs", "f", "add f(xs: &[u8]) -> Option<u8> that", "pub fn f(xs: &[u8]) -> Option<u8> {"),
        ("a.rs", "f", "add f(xs)", "pub fn f("),
        ("a.go", "Box.F", "add a F() int method", "func (box Box) F() int {"),
        ("a.go", "F", "add F(a, b int) that adds", "func F(a, b int)"),
        ("a.go", "F", "add F(s string) ([]int, error)", "func F(s string) ([]int, error) {"),
    ],
)
def test_a_new_definition_starts_as_the_goal_spells_it(tmp_path, path, name, goal, start):
    files = MemoryFiles({path: "func (box Box) Size() int { return 0 }\n" * path.endswith(".go")})
    symbol = Symbol(
        path=path, name=name, kind="method" if "." in name else "function", start=1, body=1, end=0
    )

    assert declaration_for(CodeIndex(files, TreeSitterSyntax(), tmp_path), symbol, goal) == start


@pytest.mark.parametrize(
    ("new", "is_valid"),
    [("a, b=1", True), ("a: int, *rest", True), ("a, b", False), ("b=1, a=2", False), ("a", False)],
)
def test_only_optional_additions_keep_old_calls_valid(new, is_valid):
    assert keeps_calls_valid("def f(a):", f"def f({new}):", "f") == is_valid


def test_a_clause_about_two_callers_is_kept_for_both():
    goal = "f takes the size. a and b should pass 2, and c should pass 3"

    assert without_clauses_on(goal, {"b", "c"}, "a") == "f takes the size. a and b should pass 2"
    assert without_clauses_on(goal, {"a", "b"}, "c") == "f takes the size, and c should pass 3"
