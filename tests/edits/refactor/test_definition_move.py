import subprocess
import sys
from itertools import permutations

import pytest

from ruchat.core.errors import UsageError
from ruchat.edits.refactor.moving import circular_names, move_definition

UTIL = """\
import os.path
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .cart import Cart

RATE = 2


class Base:
    rate = RATE


# Why.
@staticmethod
def price(cart: "Cart" = None, kind=Base):
    return kind.rate, os.path.sep


def stays():
    return re, price()
"""
SHOP = {
    "shop/__init__.py": "",
    "shop/util.py": UTIL,
    "shop/cart.py": "from .util import price as p, stays\n\nclass Cart: ...\n",
    "main.py": "import shop.cart\nfrom shop import util\n\n"
    "print(util.price()[0], util.stays()[1][0], util.RATE)\n",
}


@pytest.fixture
def moved(index_of):
    def move(texts, path, names, to):
        for name in names:
            texts = texts | move_definition(index_of(texts), path, name, to)
        return texts

    return move


@pytest.mark.parametrize("names", list(permutations(["price", "Base", "RATE"])), ids="-".join)
def test_definitions_move_in_any_order(moved, index_of, tmp_path, names):
    texts = moved(SHOP, "shop/util.py", names, "shop/prices.py")
    assert (
        texts["shop/util.py"]
        == "import re\n\nfrom .prices import price\n\n\n" + UTIL[UTIL.index("def stays") :]
    )
    assert texts["shop/prices.py"] == UTIL.replace("import re\n", "").partition("\n\ndef stays")[0]
    assert texts["shop/cart.py"].startswith("from .prices import price as p\nfrom .util import stays\n")
    assert circular_names(index_of(texts), "shop/util.py", "shop/prices.py") == []
    (tmp_path / "shop").mkdir()
    for path, text in texts.items():
        (tmp_path / path).write_text(text)
    assert subprocess.check_output([sys.executable, "main.py"], cwd=tmp_path, text=True) == "2 2 2\n"


def test_a_circle_of_imports_is_named(moved, index_of):
    texts = moved(SHOP, "shop/util.py", ["price"], "shop/prices.py")
    assert circular_names(index_of(texts), "shop/util.py", "shop/prices.py") == ["Base"]


def test_the_target_stops_importing_it_and_the_source_still_offers_it(index_of):
    texts = {
        "a.py": '__all__ = ["f"]\n\n\ndef f(): ...\n',
        "b.py": "import a\nfrom a import f as g\n\nX = g(), a.f()\n",
    }
    assert move_definition(index_of(texts), "a.py", "f", "b.py") == {
        "a.py": 'from b import f\n\n__all__ = ["f"]\n',
        "b.py": "def f(): ...\n\n\nX = f(), f()\n",
    }


def test_a_fallback_import_moves_whole_and_patches_follow(index_of):
    fallback = "try:\n    import fast\nexcept ImportError:\n    fast = None\n\n\ndef f(): return fast\n"
    texts = {"a.py": f"{fallback}\n\nX = 1\n", "t.py": "from a import *\npatch('a.fast', f)\n"}
    assert move_definition(index_of(texts), "a.py", "f", "b.py") == {
        "a.py": "X = 1\n",
        "b.py": fallback,
        "t.py": "from a import *\nfrom b import f\npatch('b.fast', f)\n",
    }


def test_typescript(moved):
    overloads = (
        "/** Doc. */\nexport function f(a: string): O;\nexport function f(a: any) { return read(N); }\n"
    )
    texts = {
        "a.ts": "import fs, { read } from 'fs';\n\n"
        f"export interface O {{}}\nconst N = 1;\n\n{overloads}\nfs.x();\n",
        "u.ts": "import * as a from './a.js';\na.f();\n",
        "v.ts": "export { f as g } from './a.js';\n",
    }
    assert moved(texts, "a.ts", ["f", "N"], "x/b.ts") == {
        "a.ts": "import fs from 'fs';\n\nexport interface O {}\n\nfs.x();\n",
        "x/b.ts": "import { read } from 'fs';\nimport type { O } from '../a.js';\n\n"
        f"export const N = 1;\n\n{overloads}",
        "u.ts": "import { f } from './x/b.js';\nf();\n",
        "v.ts": "export { f as g } from './x/b.js';\n",
    }


def test_commonjs(moved):
    texts = {
        "a.js": "function f() {}\n\nfunction g() { f(); }\n\nmodule.exports = { f, g };\n",
        "u.js": "const { f, g } = require('./a');\n",
    }
    assert moved(texts, "a.js", ["f"], "b.js") == {
        "a.js": 'const { f } = require("./b");\n\nfunction g() { f(); }\n\nmodule.exports = { g };\n',
        "b.js": "function f() {}\n\nmodule.exports = { f };\n",
        "u.js": "const { g } = require('./a');\nconst { f } = require('./b');\n",
    }


def test_the_source_goes_on_exporting_for_a_user_that_cannot_be_rewritten(index_of):
    texts = {"a.js": "export function f() {}\n", "u.js": "(await import('./a.js')).f();\n"}
    assert move_definition(index_of(texts), "a.js", "f", "b.js") == {
        "a.js": 'export { f } from "./b.js"\n',
        "b.js": texts["a.js"],
    }


@pytest.mark.parametrize(
    ("texts", "to", "words"),
    [
        ({"a.py": "def g(): ...\n"}, "b.py", "one of these names: g"),
        ({"a.py": "class A:\n    def f(self): ...\n"}, "b.py", "Move `A`"),
        ({"a.py": "from c import f\n"}, "b.py", "only imports `f`"),
        ({"a.py": "f = 1\n", "b.py": "f = 2\n"}, "b.py", "a different `f`"),
        ({"a.py": "N = 1\nf = N\n", "b.py": "N = 2\n"}, "b.py", "a different `N`"),
        ({"a.py": "f, g = 1, 2\n"}, "b.py", "also sets `g`"),
        ({"a.py": "N = 1\ndef f():\n    global N\n    N = 2\n"}, "b.py", "global variable `N`"),
        ({"a.py": "f = 1\n"}, "b.js", "another .py file"),
        ({"a.js": "let f = 1;\nfunction g() { f++; }\n"}, "b.js", "assigned to from another file"),
        ({"a.js": "export default function f() {}\n"}, "b.js", "default export"),
        ({"a.go": "package a\nfunc f() {}\n"}, "b.go", "Only definitions in Python"),
    ],
)
def test_a_move_that_cannot_be_made_says_why(index_of, texts, to, words):
    with pytest.raises(UsageError, match=words):
        move_definition(index_of(texts), next(iter(texts)), "f", to)
