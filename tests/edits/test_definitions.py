import pytest

from tests.support.edits import ADD, CALC, FIXED, edited, fence, patched, place, refused

OLD_ADD = ADD.replace("+", "-")
TEST = "def test_add():\n    assert add(1, 2) == 3\n"


@pytest.mark.parametrize("focus", ["add", None])
@pytest.mark.parametrize(
    "reply",
    [
        fence(ADD),
        fence(ADD, ""),
        f"```python\n{ADD}",
        f"{ADD}```\nThis adds them.",
        ADD,
        f"Here is the fix:\n\n{ADD}\nIt's now correct, I think.",
        "Here is the fix:\n\n    def add(a, b):\n        return a + b\n\nDone.",
        fence("def add(a, b):\n\treturn a + b\n"),
        fence("  def add(a, b):\n    return a + b\n"),
        fence(f"{ADD}\n# Example usage\na = 1\nresult = add(a, 2)\nprint(result)\n"),
        fence(f"{ADD}\ndef main():\n    print(add(1, 2))\n\nif __name__ == '__main__':\n    main()\n"),
        fence(f"import pytest\nfrom calc import add\n\n{ADD}\n{TEST}\ntest_add()\n"),
        fence(f"{ADD}\n>>> add(1, 2)\n3\n"),
        fence(f"{ADD}\n# ... rest unchanged\n"),
        fence(f"{ADD}\n{ADD}\ndef add(a, b"),
        fence(f"def add(a, b):\n    return 0\n\n{ADD}"),
        "Before:" + fence(OLD_ADD) + "After:" + fence(ADD),
        fence(ADD) + "It was:" + fence(OLD_ADD),
        fence(ADD) + "Run:" + fence("pytest -q\n", "bash") + "Output:" + fence("1 passed\n", ""),
        fence(ADD) + fence(TEST, path="test_calc.py"),
        "1. Change it:\n   ```python\n   def add(a, b):\n       return a + b\n   ```\n",
        fence(f"# calc.py\n{ADD}"),
        fence(FIXED),
        fence(FIXED, path="**calc.py**"),
    ],
)
def test_a_function_is_taken_from_whatever_surrounds_it(reply, focus):
    files = {"calc.py": CALC, "test_calc.py": TEST}
    assert patched(reply, files, planned=["calc.py"], focus=focus) == {"calc.py": FIXED}


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("", "no_edit"),
        ("I cannot see a problem in add(a, b).", "no_edit"),
        (fence("print(add(1, 2))\n"), "no_edit"),
        (fence(OLD_ADD), "unchanged"),
        (fence(f"{OLD_ADD}\ndef double(n):\n    return n * 2\n\nprint(add(1, 2))\n"), "unchanged"),
        (fence("def add(a, b):\n    return (a +\n"), "syntax"),
        (fence(f"{ADD}\ndef helper(:\n    pass\n"), "syntax"),
    ],
)
def test_a_reply_without_a_usable_change_is_refused(reply, kind):
    assert refused(reply, {"calc.py": CALC}, focus="add").kind == kind


CART = '''class Cart(Base):
    """Holds items."""

    rate = 2

    @property
    def total(self):
        """The sum."""
        return 0

    def clear(self):
        self.items = []


class Order:
    def clear(self):
        pass
'''


@pytest.mark.parametrize(
    "code",
    [
        "def total(self):\n    return sum(self.items)\n",
        "    def total(self):\n        return sum(self.items)\n",
        "def total(self):\n        return sum(self.items)\n",
        "import os\n\n    @property\n    def total(self):\n        return sum(self.items)\n",
        "class Cart:\n    def total(self):\n        return sum(self.items)\n",
        (
            "class Cart(Base):\n    # ... existing code ...\n\n    def total(self):\n"
            "        return sum(self.items)\n    ...\n"
        ),
    ],
)
def test_a_method_keeps_its_class_decorator_and_docstring(code):
    assert edited(fence(code), CART) == CART.replace("return 0", "return sum(self.items)")


def test_a_method_of_two_classes_needs_a_focus_or_its_class():
    code = "def clear(self):\n    self.n = 0\n"
    assert "Cart.clear at line 11 or Order.clear" in refused(fence(code), {"a.py": CART}).message
    assert edited(fence(code), CART, focus="Order.clear") == CART.replace("pass", "self.n = 0")


def test_a_class_gains_and_changes_fields_and_loses_none():
    code = "class Cart:\n    rate = 3\n    limit = 9\n"
    assert edited(fence(code), CART) == CART.replace("rate = 2", "rate = 3\n    limit = 9")


def test_a_new_method_joins_the_class_in_focus():
    result = edited(fence("def size(self):\n    return 1\n"), CART, focus="Cart.total")
    assert result == CART.replace("[]\n", "[]\n\n    def size(self):\n        return 1\n")


def test_a_setter_does_not_replace_its_getter():
    code = "class Cart:\n    @total.setter\n    def total(self, value):\n        self.n = value\n"
    result = edited(fence(code), CART)
    assert "return 0" in result
    assert "    @total.setter\n    def total(self, value):" in result


def test_helpers_and_constants_come_before_their_user():
    user = "def double(n):\n    return twice(n)\n"
    helper = "def twice(n):\n    return n * FACTOR\n"
    result = edited(fence(f"FACTOR = 2\nUNUSED = 3\n{user}{helper}"), CALC)
    assert result == f"{OLD_ADD}\n\nFACTOR = 2\n\n\n{helper}\n\n{user}"


def test_a_multi_line_string_is_not_indented_with_its_method():
    result = edited(fence('def total(self):\n    return """a\n  b\n"""\n'), CART)
    assert '        return """a\n  b\n"""\n' in result


@pytest.mark.parametrize(
    ("head", "brought", "result"),
    [
        ("", "import math\nimport os\n", "import math\n\n\n"),
        ('#!/bin/x\n"""Sums."""\n\n', "import math\n", '#!/bin/x\n"""Sums."""\n\nimport math\n\n'),
        ("import re\n\n", "import math, os\n", "import re\nimport math\n\n"),
        ("import math\nimport re\n\n", "import math\n", "import math\nimport re\n\n"),
        ("from x import y\n\n", "from x import math, z\n", "from x import y, math\n\n"),
    ],
)
def test_only_missing_and_needed_imports_are_added(head, brought, result):
    code = "def add(a, b):\n    return math.fsum([a, b])\n"
    assert edited(fence(brought + code), head + CALC, focus="add") == result + CALC.replace(OLD_ADD, code)


MAIN = '\n\nif __name__ == "__main__":\n    print(add(1, 2))\n'
JS = "/** Sums. */\nfunction add(a, b) {\n  return a - b;\n}\n\nmodule.exports = { add };\n"
RUST = """/// Sums.
#[inline]
pub fn add(a: i32, b: i32) -> i32 {
    a - b
}

pub struct Cart;

impl Cart {
    pub fn total(&self) -> i32 {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(add(1, 2), 3);
    }
}
"""
GO = (
    'package calc\n\nimport (\n\t"fmt"\n\t"strings"\n)\n\n// Up shouts.\n'
    "func Up(s string) string {\n\treturn fmt.Sprint(strings.ToLower(s))\n}\n"
)
JAVA = (
    "public class A {\n    @Override\n    public int f(int a) {\n        return 0;\n    }\n\n"
    "    int f() {\n        return 0;\n    }\n}\n"
)
JS_CLASS = "export class Cart {\n  total() {\n    return 0;\n  }\n}\n"
JS_OBJECT = "module.exports = {\n  add(a, b) {\n    return 0;\n  },\n};\n"


@pytest.mark.parametrize(
    ("path", "text", "code", "changes"),
    [
        ("a.py", CALC + MAIN, "def one():\n    return 1\n", {"* 2\n": "* 2\n\n\ndef one():\n    return 1\n"}),
        (
            "a.js",
            JS,
            "function add(a, b) {\n    return a + b;\n}\nconsole.log(add(1, 2));\n",
            {"a - b": "a + b"},
        ),
        (
            "a.js",
            JS,
            "function one() {\n  return 1;\n}\nmodule.exports = { one };\n",
            {"module.exports = { add }": "function one() {\n  return 1;\n}\n\nmodule.exports = { add, one }"},
        ),
        ("a.ts", "export const f = (a: number) => 0;\n", "const f = (a: number) => a;\n", {"=> 0": "=> a"}),
        ("a.js", JS_CLASS, "total() {\n  return 1;\n}\n", {"0": "1"}),
        (
            "a.js",
            JS_CLASS,
            "size() {\n  return 1;\n}\n",
            {"  }\n": "  }\n\n  size() {\n    return 1;\n  }\n"},
        ),
        ("a.js", JS_OBJECT, "function add(a, b) {\n  return 1;\n}\n", {"0": "1"}),
        (
            "a.js",
            "exports.f = function () {\n  return 0;\n};\n",
            "function f() {\n  return 1;\n}\n",
            {"0;\n};": "1;\n}", "n ()": "n f()"},
        ),
        ("a.rs", RUST, "fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\nfn main() {}\n", {"a - b": "a + b"}),
        ("a.rs", RUST, "fn total(&self) -> i32 {\n    7\n}\n", {"  0": "  7"}),
        ("a.rs", RUST, "impl Cart {\n    fn total(&self) -> i32 {\n        7\n    }\n}\n", {"  0": "  7"}),
        ("a.rs", RUST, "fn one() {}\n", {"#[cfg": "fn one() {}\n\n#[cfg"}),
        ("a.rs", RUST, "fn size(&self) {}\n", {"0\n    }\n": "0\n    }\n\n    fn size(&self) {}\n"}),
        (
            "a.rs",
            RUST,
            "use std::fmt;\nimpl Sum for Cart {\n    fn total(&self) {}\n}\n",
            {
                "/// S": "use std::fmt;\n\n/// S",
                "#[cfg": "impl Sum for Cart {\n    fn total(&self) {}\n}\n\n#[cfg",
            },
        ),
        (
            "a.go",
            GO,
            (
                'package main\nimport "os"\nimport "io"\nfunc Up(s string) string {\n'
                "    return fmt.Sprint(os.Args)\n}\n"
            ),
            {'"strings"': '"os"', "strings.ToLower(s)": "os.Args"},
        ),
        (
            "A.java",
            JAVA,
            "int f(int a) {\n    return a;\n}\n",
            {"a) {\n        return 0": "a) {\n        return a"},
        ),
        (
            "a.c",
            "int f(void)\n{\n\treturn 0;\n}\n\nint g;\n",
            "#include <x.h>\nint f(void)\n{\n    return 1;\n}\n",
            {"0": "1", "int f": "#include <x.h>\n\nint f"},
        ),
    ],
)
def test_each_language_keeps_its_own_shape(path, text, code, changes):
    expected = text
    for old, new in changes.items():
        expected = expected.replace(old, new)
    assert edited(fence(code, ""), text, path) == expected


def test_fences_find_their_files_by_name():
    files = {"calc.py": CALC, "cart.py": CART}
    changes = patched(fence("def total(self):\n    return 1\n") + fence(ADD), files, focus="add")
    assert changes == {"calc.py": FIXED, "cart.py": CART.replace("return 0", "return 1")}


def test_a_focus_may_not_exist_yet():
    code = "def one():\n    return 1\n"
    focus = place("calc.py", 7, 6, "one", "function")
    assert edited(fence(code), CALC, focus=focus) == f"{CALC}\n\n{code}"
    assert patched(fence(code), {}, planned=["calc.py"], focus=focus) == {"calc.py": code}


def test_the_focus_is_renamed_when_the_goal_says_so():
    reply = fence(OLD_ADD.replace("add", "minus"))
    assert edited(reply, CALC, focus="add", goal="Rename add to minus") == CALC.replace("add", "minus")


def test_the_lines_in_focus_are_replaced():
    text = "a:\n  b: 1\n  c: 2\nd: 3\n"
    focus = place("a.yml", 2, 3)
    for code in ("  b: 5\n  c: 2\n", "b: 5\nc: 2\n", text.replace("1", "5")):
        assert edited(fence(code, "yaml") + fence("ls\n", ""), text, "a.yml", focus=focus) == text.replace(
            "1", "5"
        )


@pytest.mark.parametrize("path", ["", "calc.py"])
def test_a_whole_file_may_change_what_lies_between_definitions(path):
    old = f"import os\nimport sys\n\n\n{CALC}{MAIN}"
    new = f"import sys\n\n\n{FIXED}{MAIN}".replace("1, 2", "*sys.argv")
    assert edited(fence(new, path=path), old) == new


def test_a_definition_left_out_goes_only_when_the_goal_says_so():
    assert edited(fence(ADD, path="calc.py"), CALC, goal="Remove the minus from add") == FIXED
    assert edited(fence(OLD_ADD, path="calc.py"), CALC, goal="Remove double") == OLD_ADD


def test_a_script_without_definitions_is_replaced_whole():
    assert edited(fence("print(2)\n"), "print(1)\n") == "print(2)\n"


@pytest.mark.parametrize("inner", ["sh", ""])
def test_markdown_keeps_its_own_fences(inner):
    text = f"# Use\n\n```{inner}\nrun\n```\n\nMore.\n"
    reply = fence(text, "markdown", "README.md") + fence(FIXED, path="calc.py")
    assert patched(reply, {"README.md": "# Use\n", "calc.py": CALC}) == {"README.md": text, "calc.py": FIXED}


def test_a_fragment_never_replaces_a_file_without_a_grammar():
    assert refused(fence("b = 5\n", "toml"), {"a.toml": "a = 1\nb = 2\nc = 3\n"}).kind == "elided"


SHOP = """from tax import rate


def net(cart):
    \"""Without tax.\"""
    prices = [item.price for item in cart]
    return sum(prices)


def fee():
    return 1


def gross(cart):
    return net(cart) * rate() - fee()
"""
GROSS = "def gross(cart):\n    return net(cart) * rate() + fee()\n"


@pytest.mark.parametrize(
    "made_up", ["def rate():\n    return 1.2\n", "def net(cart):\n    return cart.total\n"]
)
def test_a_body_that_the_model_makes_up_for_a_callee_is_left_out(made_up):
    assert edited(fence(f"{made_up}\n{GROSS}"), SHOP, focus="gross") == SHOP.replace("- fee", "+ fee")


def test_a_callee_that_the_model_has_seen_or_alone_changes_is_taken():
    both = edited(fence(f"def fee():\n    return 2\n\n{GROSS}"), SHOP, focus="gross")
    alone = edited(fence("def net(cart):\n    return cart.total\n"), SHOP, focus="gross")

    assert "return 2" in both and "+ fee" in both and "cart.total" in alone


def test_a_long_docstring_is_only_shortened_when_the_goal_is_about_it():
    old = (
        'def add(a, b):\n    """Adds.\n\n' + "    >>> add(1, 1)\n    2\n" * 3 + '    """\n    return a - b\n'
    )
    new = 'def add(a, b):\n    """Adds them."""\n\n    return a + b\n'

    assert edited(fence(new), old, focus="add") == old.replace("    return a - b", "\n    return a + b")
    assert edited(fence(new), old, focus="add", goal="Fix add and trim its docstring") == new
