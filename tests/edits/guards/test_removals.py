"""What a change removes is missed only if something still uses it."""

import pytest

from ruchat.core.work import PatchLimits, Refusal
from tests.support.edits import block, judged

HALF = "def half(n):\n    return n // 2"
CART = "class Cart:\n    def total(self):\n        return 1\n\n    def size(self):\n        return 2\n"
FILES = {
    "shop/__init__.py": "from .util import *\n",
    "shop/util.py": f"{HALF}\n\n\n{CART}",
    "util.js": "function half(n) { return n; }\nmodule.exports = { half };\n",
    "util.go": "package a\n\nfunc half() int { return 1 }\n",
}
RENAMES = {
    "py": block("def half", "def exact", "shop/util.py") + block("def total", "def sum", "shop/util.py"),
    "js": block(FILES["util.js"].strip(), FILES["util.js"].replace("half", "exact").strip(), "util.js"),
    "go": block("func half", "func exact", "util.go"),
}


def renamed(path, text):
    return judged(RENAMES.get(path[-2:], RENAMES["py"]), FILES | {path: text}, goal="Be exact", is_open=True)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("app.py", "\nfrom shop.util import half\n"),
        ("app.py", "\nfrom shop import half as h\n"),
        ("app.py", "import shop.util\nshop.util.half(1)\n"),
        ("app.py", "from shop import *\nhalf(1)\n"),
        ("shop/app.py", "from . import util\nutil.half(1)\n"),
        ("shop/util.py", "def price():\n    return half(2)\n\n\n" + FILES["shop/util.py"]),
        ("app.py", "from shop import Cart\nCart().total()\n"),
        ("app.py", "from shop import Cart\ndef f(cart: Cart): return cart.total()\n"),
        ("app.js", "\nconst { half } = require('./util');\n"),
        ("app.js", "const util = require('./util');\nutil.half(1);\n"),
        ("app.go", "package a\nfunc f() int { return half() }\n"),
    ],
)
def test_a_remaining_user_is_named(path, text):
    refusal = renamed(path, text)
    assert refusal.kind == "undefined" and f"{path}:2" in refusal.message


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("app.py", "from shop import util\ndef f(util, half):\n    return util.half(half)\n"),
        ("app.py", "from shop import Cart\ndef f(bill):\n    return bill.total(), 'half'  # half\n"),
        ("app.py", "from shop import *\ndef half(): ...\nhalf()\n"),
        ("app.py", "try:\n    from shop import half\nexcept ImportError:\n    half = None\n"),
        ("CHANGES.md", "Added `shop.half`.\n"),
        ("app.js", "const util = require('./other');\nutil.half(1);\n"),
    ],
)
def test_a_namesake_is_no_user(path, text):
    assert "half" in "".join(renamed(path, text).remarks)


def test_a_name_that_nothing_defines_is_refused():
    assert "_exact" in judged(block("n // 2", "_exact(n)", "shop/util.py"), FILES, is_open=True).message


def test_deletions_moves_and_their_importers_are_free():
    users = {f"user{n}.py": "import util\n\nutil.half(2)\n" for n in range(3)}
    naval = {
        "naval/logo.png": b"\0",
        "naval/game.py": HALF * 9,
        "naval/test_game.py": "def test_a():\n    assert 0\n",
    }
    files, options = (
        {"util.py": HALF, **users, **naval},
        {"limits": PatchLimits(files=1, changed_bytes=40), "is_open": True},
    )
    move = "```diff\ndiff --git a/util.py b/aid.py\nrename from util.py\nrename to aid.py\n```\n"
    follow = "".join(
        block("import util\n\nutil.half(2)", "import aid\n\naid.half(2)", path) for path in users
    )
    delete = "".join(f"*** Delete File: {path}\n" for path in naval)

    assert not isinstance(judged(move + follow, files, **options), Refusal)
    assert (
        judged(move + follow.replace("aid.half(2)", "aid.half(2)\nprint(1)\nprint(2)"), files, **options).kind
        == "too_large"
    )
    assert list(judged(delete, files, goal="delete naval", **options).changed_tests) == [
        "naval/test_game.py::test_a"
    ]
