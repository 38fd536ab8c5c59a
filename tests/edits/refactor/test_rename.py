"""In these projects `@@` marks each place that must change, and every `old` must stay."""

import pytest

from ruchat.edits.refactor.mechanical import mechanical_change

PROJECTS = {
    "python function": {
        "pkg/a.py": 'def @@(n):\n    """é.\n\n    >>> @@(1)\n    """\n    return @@(n - 1)\n\n'
        'def other(old, f=@@):\n    return old, "old", dict(old=1), f.old\n\nX = f"{@@(1)} old"\n',
        "pkg/__init__.py": 'from .a import @@\n__all__ = ["@@"]\n',
        "b.py": "def old(): ...\nold()\n",
        "test_a.py": "import b\nimport pkg.a\nfrom pkg import @@ as f\nb.old()\npkg.a.@@(1)\n"
        "patch('pkg.a.@@')\n",
    },
    "python method": {
        "a.py": "class A:\n    def @@(self): return self.@@()\nclass B(A):\n    def @@(self): super().@@()\n",
        "b.py": "from a import A\nclass C:\n    def old(self): self.old()\n"
        "def f(x: A):\n    c = C()\n    return x.@@(), c.old(), A().@@()\n",
    },
    "commonjs": {
        "a.js": "function @@() {}\nconst o = { old: 1 };\nconst g = (old) => old;\n"
        "module.exports = { @@, g };\n",
        "b.js": "const { @@ } = require('./a');\nconst a = require('./a');\n`${@@()} old`; a.@@(); o.old;\n",
    },
    "typescript": {
        "a.ts": "export class @@ {}\n",
        "index.ts": "export { @@ } from './a';\n",
        "b.ts": "import { @@, @@ as Z } from './index';\nconst x: @@ = new @@();\n",
    },
    "rust function": {
        "src/a.rs": "/// ```\n/// c::a::@@();\n/// ```\npub fn @@() -> u8 { 1 }\n"
        "fn g(s: S) { let old = @@(); s.old(old); }\n"
        '#[cfg(test)]\nmod tests { use super::*; fn t() { assert_eq!(@@(), s.old, "old"); } }\n',
        "src/lib.rs": "pub mod a;\npub use a::{@@};\nfn h() { crate::a::@@(); S::old(); }\n",
    },
    "rust method": {
        "src/a.rs": "struct S { old: u8 }\nimpl S { fn @@(&self) -> u8 { self.old } }\n"
        "fn t(s: S) { assert_eq!(s.@@(), s.old); S::@@(&s); }\n"
    },
    "go": {
        "go.mod": "module m\n",
        "a.go": "package m\n\n// @@ counts.\nfunc @@() int { return 1 }\n"
        "func g(s S) { old := @@(); s.old(old) }\n",
        "a_test.go": "package m\nfunc TestX() { @@() }\n",
        "x/b.go": "package x\nfunc old() { old() }\n",
    },
    "java": {
        "a.java": "class A { int old; int @@() { return old + @@(); } }\n",
        "B.java": "class B { int f(A a) { Runnable r = a::@@; return a.@@() + a.old; } }\n",
    },
    "c": {
        "a.h": "int @@(int n);\n#define TWICE(n) @@(@@(n))\n",
        "a.c": "int @@(int n) { return n; }\nint g(struct s *p) { int old = p->old; return old; }\n",
        "t.c": '#include "a.h"\nint main(void) { return @@(1); }\n',
    },
    "c++": {
        "a.h": "class A { public: int @@(); int g() { return @@(); } };\n",
        "a.cpp": "int A::@@() { return 1; }\nint f(A *a) { return a->@@(); }\n",
    },
}


def spelt(texts, name):
    return {path: text.replace("@@", name) for path, text in texts.items()}


@pytest.mark.parametrize("name", PROJECTS)
def test_a_rename_reaches_every_reference_and_nothing_else(index_of, name):
    texts = PROJECTS[name]
    home = next(path for path in texts if path.rpartition("/")[2][:2] == "a." and not path.endswith(".h"))
    goal = (
        f"Rename `{'A.' if name == 'python method' else ''}old` in {home} to `fresh` and update all callers."
    )
    change = mechanical_change(index_of(spelt(texts, "old")), goal, [])
    assert change == spelt({path: text for path, text in texts.items() if "@@" in text}, "fresh")


@pytest.mark.parametrize(
    "goal",
    [
        "rename f to x and g to y",
        "f should be called x; g should be called y.",
        "Rename f() -> x, g() -> y everywhere",
    ],
)
def test_several_pairs_are_renamed_at_once(index_of, goal):
    change = mechanical_change(index_of({"a.py": "def f(): g()\ndef g(): f()\n"}), goal, [])
    assert change == {"a.py": "def x(): y()\ndef y(): x()\n"}


def test_a_shorthand_property_keeps_its_key(index_of):
    change = mechanical_change(index_of({"a.js": "function f() {}\nuse({ f });\n"}), "rename f to g", [])
    assert change == {"a.js": "function g() {}\nuse({ f: g });\n"}


def test_tests_may_already_use_the_new_name(index_of):
    texts = {"a.py": "def f(): ...\n", "test_a.py": "from a import g\n"}
    assert mechanical_change(index_of(texts), "rename f to g", []) == {"a.py": "def g(): ...\n"}


@pytest.mark.parametrize(
    ("goal", "texts"),
    [
        ("rename f to g and make it faster", {"a.py": "def f(): ...\n"}),
        ("rename f to g and test it", {"a.py": "def f(): ...\n"}),
        ("rename f to b.g", {"a.py": "def f(): ...\n", "b.py": ""}),
        ("Rename util.py to helpers", {"util.py": "py = 1\n"}),
        ("Rename util to helpers.py", {"util.py": "def util(): ...\n"}),
        ("Rename the file util to helpers", {"util.py": "def util(): ...\n"}),
        ("do not rename f to g", {"a.py": "def f(): ...\n"}),
        ("rename f to g", {"a.py": "def f(): ...\ndef g(): ...\n"}),
        ("rename f to g", {"a.py": "def f(): ...\ndef h(g): return f()\n"}),
        ("rename f to sum", {"a.py": "def f(xs): return sum(xs)\n"}),
        ("rename f to class", {"a.py": "def f(): ...\n"}),
        ("rename f to g", {"a.py": "def f(): ...\n", "b.py": "def f(): ...\n"}),
        ("rename get to g", {"a.py": "class A:\n    def get(self): ...\ndef h(x): x.get()\n"}),
        ("rename fmt to g", {"a.rs": "struct S;\nimpl Display for S { fn fmt(&self) {} }\n"}),
        ("rename A to B", {"A.java": "public class A {}\n"}),
    ],
)
def test_a_doubtful_rename_is_not_made(index_of, goal, texts):
    assert mechanical_change(index_of(texts), goal, []) == {}
